#include "diff/Numbering.h"

#include "diff/Counters.h"
#include "diff/Effects.h"
#include "diff/Handover.h"
#include "diff/Rounds.h"

#include <algorithm>
#include <utility>

using namespace resass;
using namespace resass::diff;

namespace {
class Numberer : public Rounds {
public:
  Numberer(const Program &program, Terms &terms, Numbers &numbers, bool isB, const Pairing &blocks,
           JoinTerms joins)
      : reading{program, terms, values}, program(program), terms(terms), numbers(numbers),
        order(program.flow), predecessors(program.flow.blocks.size()), guards(program.size()),
        joins(joins) {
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
    for (uint32_t block = 0; block < predecessors.size(); ++block)
      isPassage.push_back((isB ? blocks.inA : blocks.inB)[block] == none && onlyComputes(block));
    if (joins == JoinTerms::Explained)
      for (uint32_t counter : findCounters(program))
        count(counter, terms);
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
      if (isForward(block))
        reading.conditions[block] = commonConditions(block);
      Run arguments = program.values.arguments[block];
      for (uint32_t value = arguments.first; value < arguments.first + arguments.count; ++value)
        values[value] = enter(value);
      for (uint32_t i = program.flow.blocks[block].begin; i < program.flow.blocks[block].end; ++i)
        evaluate(i);
    }
    numbers.values = values;
  }

  /// Whether control enters by several edges, none of them late, and just runs on.
  bool onlyComputes(uint32_t index) const {
    const flow::Block &block = program.flow.blocks[index];
    return isForward(index) && predecessors[index].size() > 1 &&
           block.ending == flow::Block::Ending::Fallthrough &&
           !order.isLate(index, program.next(index)) &&
           std::none_of(numbers.isAnchor.begin() + block.begin,
                        numbers.isAnchor.begin() + block.end, std::identity());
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

  bool isForward(uint32_t block) const {
    const std::vector<uint32_t> &from = predecessors[block];
    return !from.empty() && !program.flow.blocks[block].isEntry &&
           std::ranges::adjacent_find(from) == from.end() &&
           std::ranges::none_of(from, [&](uint32_t it) { return order.isLate(it, block); });
  }

  std::vector<Term> commonConditions(uint32_t block) const {
    std::optional<std::vector<Term>> common;
    for (uint32_t from : predecessors[block]) {
      std::vector<Term> own = conditionsOnEdge(from, program.next(from) != block);
      if (!common)
        common = own;
      std::erase_if(*common, [&](Term it) { return !std::ranges::count(own, it); });
    }
    return common.value_or(std::vector<Term>());
  }

  struct Arm {
    std::vector<Term> conditions;
    Term term;
  };

  /// A join as a choice by the conditions of the branches before it. An instruction under the same
  /// condition then reads only its own arm, whatever the other left in the register.
  std::optional<Term> choice(const Value &value) {
    if (value.kind != Value::Kind::Join || !isForward(value.place) ||
        value.incoming.size() != predecessors[value.place].size())
      return std::nullopt;
    std::vector<Arm> arms;
    for (auto [from, source] : value.incoming) {
      bool isTaken = from < program.size();
      uint32_t block = isTaken ? program.blockOf[from] : value.place - 1;
      arms.push_back({conditionsOnEdge(block, isTaken), narrowed(values[source], block, isTaken)});
    }
    return choiceAmong(arms);
  }

  std::optional<Term> choiceAmong(const std::vector<Arm> &arms) {
    if (std::ranges::count(arms, arms[0].term, &Arm::term) == std::ssize(arms))
      return arms[0].term;
    for (Term condition : arms[0].conditions) {
      std::vector<Arm> with, without;
      for (const Arm &arm : arms)
        if (std::ranges::count(arm.conditions, condition))
          with.push_back(arm);
        else if (std::ranges::count(arm.conditions, terms.invert(condition)))
          without.push_back(arm);
      if (without.empty() || with.size() + without.size() < arms.size())
        continue;
      std::optional ifTrue = choiceAmong(with), ifFalse = choiceAmong(without);
      return ifTrue && ifFalse ? std::optional(terms.select(condition, *ifTrue, *ifFalse))
                               : std::nullopt;
    }
    return std::nullopt;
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

  /// A block of copies that the other side lacks splits one merge into two. This gives the edges
  /// into that block, each with what it brings to `source`.
  std::optional<Arrivals> passedThrough(uint32_t block, uint32_t source) {
    if (!isPassage[block])
      return std::nullopt;
    Run arguments = program.values.arguments[block];
    for (uint32_t id = arguments.first; id < arguments.first + arguments.count; ++id)
      if (values[id] == values[source] &&
          program.values.all[id].incoming.size() == predecessors[block].size())
        return arrivals(id, false);
    const Value &value = program.values.all[source];
    if (value.kind == Value::Kind::Result ? program.blockOf[value.place] == block
                                          : value.kind == Value::Kind::Join && value.place == block)
      return std::nullopt;
    Arrivals all;
    for (uint32_t from : predecessors[block]) {
      bool isTaken = program.next(from) != block;
      all.push_back(
          {isTaken ? reading.names[program.flow.blocks[from].end - 1] : Value::Incoming::runningOn,
           narrowed(values[source], from, isTaken)});
    }
    return all;
  }

  Term narrowed(Term term, uint32_t block, bool isTaken) const {
    return terms.given(conditionsOnEdge(block, isTaken), term);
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
      if (std::optional<Arrivals> passed = isTaken ? std::nullopt : passedThrough(block, source)) {
        all.insert(all.end(), passed->begin(), passed->end());
        continue;
      }
      bool isEntry = program.flow.blocks[value.place].isEntry;
      all.push_back({edge, isEntry ? values[source] : narrowed(values[source], block, isTaken)});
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
    if (std::optional<Term> chosen = joins == JoinTerms::Explained ? choice(value) : std::nullopt)
      return *chosen;
    if (value.kind == Value::Kind::Join) {
      size_t edges = value.place && isPassage[value.place - 1]
                         ? arrivals(id, false).size() + arrivals(id, true).size()
                         : value.incoming.size();
      return merge(id, mix(blockNames[value.place], isWord), edges, isWord ? &terms : nullptr);
    }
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
  JoinTerms joins;
  std::vector<Hash> blockNames;
  /// For each block: it has no partner, and only computes.
  std::vector<bool> isPassage;
  /// Empty while there are no pairs.
  std::vector<bool> isCut;
};
} // namespace

Numbering::Numbering(const Program &first, const Program &second, const Pairing &blocks,
                     JoinTerms joins, const Pairing &instructions, const std::vector<bool> &isCut) {
  Terms terms;
  Numberer left(first, terms, a, false, blocks, joins),
      right(second, terms, b, true, blocks, joins);
  left.usePairs(instructions, false, isCut);
  right.usePairs(instructions, true, isCut);
  right.reading.variables = variablesDiffer(first.references, second.references);
  isSettled = Rounds::settle(left, right);
}

Numbering::Numbering(const Program &first, const Program &second, const Pairing &blocks,
                     JoinTerms joins) {
  constexpr unsigned mostRounds = 12;
  Terms terms;
  Numberer left(first, terms, a, false, blocks, joins),
      right(second, terms, b, true, blocks, joins);
  Rounds::settle(left, right, mostRounds);
}
