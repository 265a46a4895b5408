#include "diff/Numbering.h"

#include "diff/Effects.h"
#include "diff/Handover.h"
#include "diff/Rounds.h"

#include <algorithm>

using namespace resass;
using namespace resass::diff;

namespace {
class Numberer : public Rounds {
public:
  Numberer(const Program &program, Terms &terms, Numbers &numbers, bool isB, const Pairing &blocks)
      : reading{program, terms, values}, program(program), terms(terms), numbers(numbers),
        order(program.flow), predecessors(program.flow.blocks.size()), guards(program.size()) {
    resize(program.values.all.size());
    reading.conditions.resize(predecessors.size());
    for (uint32_t block = 0; block < predecessors.size(); ++block) {
      blockNames.push_back(nameIn(blocks, isB, block));
      for (uint32_t successor : program.flow.blocks[block].successors)
        predecessors[successor].push_back(block);
    }
    numbers.signatures.resize(program.size());
    numbers.isMove.resize(program.size());
    for (uint32_t i = 0; i < program.size(); ++i) {
      reading.names.push_back(mix(blockNames[program.blockOf[i]], program.code[i].mnemonic->name));
      numbers.isAnchor.push_back(!effectsOf(program, i).isPure());
    }
  }

  void usePairs(const Pairing &instructions, bool isB, const std::vector<bool> &cuts) {
    for (uint32_t i = 0; i < program.size(); ++i) {
      reading.names[i] = mix(nameIn(instructions, isB, i), "instruction");
      uint32_t inA = isB ? instructions.inA[i] : i;
      isCut.push_back(inA != none && cuts[inA]);
    }
  }

  Reading reading;

private:
  void runRound() override {
    for (uint32_t block : order.blocks) {
      const std::vector<uint32_t> &from = predecessors[block];
      if (from.size() == 1 && !program.flow.blocks[block].isEntry && !order.isLate(from[0], block))
        reading.conditions[block] = conditionsOnEdge(from[0], program.next(from[0]) != block);
      Run arguments = program.values.arguments[block];
      for (uint32_t value = arguments.first; value < arguments.first + arguments.count; ++value)
        values[value] = enter(value);
      for (uint32_t i = program.flow.blocks[block].begin; i < program.flow.blocks[block].end; ++i)
        evaluate(i);
    }
    numbers.values = values;
  }

  static Hash nameIn(const Pairing &pairing, bool isB, uint32_t index) {
    uint32_t inA = isB ? pairing.inA[index] : index;
    return inA != none ? mix(1, inA) : mix(2, index);
  }

  /// ptxas computes what only one arm of a branch needs under the branch's guard.
  std::vector<Term> conditionsOnEdge(uint32_t block, bool isTaken) const {
    constexpr size_t mostKept = 4;
    std::vector<Term> conditions = reading.conditions[block];
    if (program.flow.blocks[block].ending != flow::Block::Ending::Terminator)
      return conditions;
    uint32_t last = program.flow.blocks[block].end - 1;
    isa::Instruction bare = program.code[last];
    bare.guard = {isa::RegisterFile::P, 7}, bare.guardInverted = false;
    if (program.code[last].isGuarded() && (isTaken || !flow::isConditional(bare)))
      conditions.insert(conditions.begin(), isTaken ? guards[last] : terms.invert(guards[last]));
    conditions.resize(std::min(conditions.size(), mostKept));
    return conditions;
  }

  /// A subroutine may save a register and restore it, so a call is first taken to leave it alone.
  Arrivals returns(uint32_t id, bool areLate) {
    const Value &value = program.values.all[id];
    Run arguments =
        program.values.arguments[program.blockOf[program.references.all[value.place].label]];
    uint32_t inside = none, before = none;
    for (uint32_t n = arguments.first; n < arguments.first + arguments.count && !isApart(id); ++n)
      if (program.values.all[n].reg == value.reg)
        for (Value::Incoming incoming : program.values.all[n].incoming)
          if (incoming.from == value.place)
            inside = n, before = incoming.value;
    Arrivals all;
    if (before != none && !areLate)
      all.push_back({0, values[before]});
    for (auto [from, source] : value.incoming)
      if ((from < program.size()) == areLate)
        all.push_back(
            {areLate ? reading.names[from] : from,
             values[before != none && values[source] == values[inside] ? before : source]});
    return all;
  }

  Arrivals arrivals(uint32_t id, bool areLate) override {
    const Value &value = program.values.all[id];
    if (value.kind == Value::Kind::Returned)
      return returns(id, areLate);
    Arrivals all;
    for (auto [from, source] : value.incoming) {
      bool isTaken = from < program.size();
      Hash edge = isTaken ? reading.names[from] : from;
      if (from == Value::Incoming::outside) {
        if (!areLate)
          all.push_back({edge, enter(source)});
        continue;
      }
      uint32_t block = isTaken ? program.blockOf[from] : value.place - 1;
      if (order.isLate(block, value.place) != areLate)
        continue;
      Term term = values[source];
      if (!program.flow.blocks[value.place].isEntry)
        for (Term condition : conditionsOnEdge(block, isTaken))
          term = terms.given(condition, term);
      all.push_back({edge, term});
    }
    return all;
  }

  /// The term of a value that no instruction computes.
  Term enter(uint32_t id) {
    const Value &value = program.values.all[id];
    // A kernel starts with nothing in its registers. Other code gets its arguments in them.
    if (!value.merges())
      return program.function.isKernel && !value.place
                 ? mix(0, "undefined")
                 : mixAll(blockNames[value.place], "initial", value.reg);
    // What is learnt of a predicate, that it has only two values, must not pass to a word.
    bool isWord = value.reg < flow::firstId(isa::RegisterFile::P);
    if (value.kind == Value::Kind::Join)
      return merge(id, mix(blockNames[value.place], isWord), value.incoming.size(),
                   isWord ? &terms : nullptr);
    return merge(id, mix(reading.names[value.place], isWord), value.incoming.size() + 1);
  }

  void evaluate(uint32_t index) {
    Operation operation(reading, index);
    guards[index] = operation.guard;
    bool isAnchor = numbers.isAnchor[index];
    if (!isAnchor) {
      interpretIntegers(operation);
      interpretFloats(operation);
    }
    Handover handover(reading, index, operation);
    Hash hash = operation.hash(),
         signature = isAnchor ? mixAll(hash, operation.guard, handover.hash) : 0;
    Hash origin = !isAnchor ? hash : mix(reading.names[index], isCut.empty() ? signature : 0);

    std::span<const Input> inputs = program.values.inputsOf(index);
    auto preserved = std::ranges::lower_bound(inputs, uint8_t{Input::Preserved}, {}, &Input::port);
    Run run = program.values.results[index];
    uint32_t id = run.first;
    numbers.isMove[index] = !isAnchor;
    for (size_t slot = 0; slot < operation.results.size(); ++slot) {
      const isa::Operand &operand = operation.instruction.operands[slot];
      const std::vector<Term> &known = operation.results[slot];
      if (!flow::writesReg(operand))
        continue;
      flow::forEachRegister(operand, [&](flow::RegisterId reg) {
        size_t n = reg - flow::idOf(operand.reg);
        Term term = n < known.size() ? known[n] : mixAll(origin, slot, n);
        if (!terms.asConstant(term) &&
            std::ranges::none_of(operation.sources, [&](const Source &it) {
              return std::ranges::count(it.words, term);
            }))
          numbers.isMove[index] = false;
        if (uint32_t old = operation.instruction.isGuarded() ? preserved++->value : none;
            old != none)
          term = terms.select(operation.guard, term, values[old]);
        signature = isAnchor ? signature : mix(signature, term);
        values[id] =
            !isCut.empty() && isCut[index] ? mix(reading.names[index], id - run.first) : term;
        ++id;
      });
    }
    for (; id < run.first + run.count; ++id) {
      const Value &value = program.values.all[id];
      values[id] = value.merges()
                       ? enter(id)
                       : handover.kept(value.reg).value_or(mixAll(origin, "left", value.reg));
    }
    numbers.signatures[index] = isAnchor || run.count ? signature : hash;
  }

  const Program &program;
  Terms &terms;
  Numbers &numbers;
  BlockOrder order;
  std::vector<std::vector<uint32_t>> predecessors;
  std::vector<Term> guards;
  std::vector<Hash> blockNames;
  /// Empty while there are no pairs.
  std::vector<bool> isCut;
};
} // namespace

Numbering::Numbering(const Program &first, const Program &second, const Pairing &blocks,
                     const Pairing &instructions, const std::vector<bool> &isCut) {
  Terms terms;
  Numberer left(first, terms, a, false, blocks), right(second, terms, b, true, blocks);
  left.usePairs(instructions, false, isCut);
  right.usePairs(instructions, true, isCut);
  right.reading.variables = variablesDiffer(first.references, second.references);
  isSettled = Rounds::settle(left, right);
}

Numbering::Numbering(const Program &first, const Program &second, const Pairing &blocks) {
  constexpr unsigned mostRounds = 8;
  Terms terms;
  Numberer left(first, terms, a, false, blocks), right(second, terms, b, true, blocks);
  Rounds::settle(left, right, mostRounds);
}
