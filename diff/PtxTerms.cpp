#include "diff/PtxTerms.h"

#include "diff/Counters.h"
#include "diff/PtxFlow.h"
#include "diff/Rounds.h"
#include "diff/Terms.h"

#include <algorithm>
#include <charconv>
#include <utility>

using namespace resass;
using namespace resass::diff;

namespace {
struct PtxAlgebra {
  Terms narrow;
  Polynomials wide{64};
};

class PtxNumberer : public Rounds {
public:
  PtxNumberer(const PtxFlow &ptx, PtxAlgebra &algebra)
      : ptx(ptx), algebra(algebra), order(ptx.flow), places(ptx.valueCount) {
    resize(ptx.valueCount);
    for (uint32_t block = 0; block < ptx.joins.size(); ++block)
      for (const PtxFlow::Join &join : ptx.joins[block])
        places[join.value] = {block, &join};
    // A variable is known by the place of its declaration.
    for (const PtxStep &step : ptx.steps) {
      anchorsBefore.push_back(anchors.size());
      anchors.resize(anchors.size() + step.isAnchor);
      for (const PtxWord &word : step.words)
        if (step.isAnchor && step.opcode.empty() && word.name != none)
          declared.try_emplace(word.name, declared.size());
    }
    for (uint32_t block = 0; block < ptx.names.size(); ++block) {
      if (ptx.names[block] == none)
        continue;
      graph = mixAll(graph, "block", anchorsBefore[ptx.flow.blocks[block].begin]);
      for (uint32_t successor : ptx.flow.blocks[block].successors)
        graph = mix(graph, ptx.names[ptx.namedFrom(successor)]);
    }
  }

  void useCounters() {
    for (PtxCounter counter : findCounters(ptx))
      count(counter.value, counter.isWide ? algebra.wide : algebra.narrow);
  }

  /// What each line with an effect does.
  std::vector<Hash> anchors;
  /// Of the blocks that they lie in, and the edges between those.
  Hash graph = 0;

private:
  void runRound() override {
    for (uint32_t block : order.blocks) {
      for (const PtxFlow::Join &join : ptx.joins[block])
        values[join.value] = merge(join.value, mix(0, ptx.names[block]), join.incoming.size());
      for (uint32_t i = ptx.flow.blocks[block].begin; i < ptx.flow.blocks[block].end; ++i)
        evaluate(ptx.steps[i], anchorsBefore[i]);
    }
  }

  Arrivals arrivals(uint32_t value, bool areLate) override {
    auto [block, join] = places[value];
    Arrivals all;
    for (size_t n = 0; n < join->incoming.size(); ++n)
      if (uint32_t from = ptx.predecessors[block][n]; order.isLate(from, block) == areLate)
        all.push_back({join->incoming.size() == 1 ? 0 : ptx.edgeName(from, block),
                       values[join->incoming[n]]});
    return all;
  }

  Term termOf(const PtxStep &step, const PtxWord &word) const {
    if (uint32_t value = step.reads[&word - step.words.data()]; value != none)
      return values[value];
    auto place = word.isRegister ? declared.end() : declared.find(word.name);
    return mix(word.shape, place == declared.end() ? none : place->second);
  }

  Term termOf(const PtxStep &step, PtxStep::Words words) const {
    Term term = words.empty() ? 0 : termOf(step, words[0]);
    for (const PtxWord &word : words.subspan(!words.empty()))
      term = mix(term, termOf(step, word));
    return term;
  }

  /// A number is the same whether it stands in the instruction or was moved to a register.
  Term numberIn(const PtxStep &step, size_t operand, Polynomials &numbers) const {
    PtxStep::Words words = step.operands[operand];
    std::string_view text = words.back().text;
    bool isNegative = words[0].text == "-", isFloat = step.has("f32") || step.has("f64");
    bool isBits = isFloat && text.starts_with(&numbers == &algebra.wide ? "0d" : "0f");
    text.remove_prefix(isBits ? 2 : 0);
    uint64_t value = 0;
    auto [end, error] =
        std::from_chars(text.data(), text.data() + text.size(), value, isBits ? 16 : 10);
    bool isNumber = error == std::errc() && end == text.data() + text.size() &&
                    words.size() == size_t{1} + isNegative &&
                    (isFloat ? isBits && !isNegative : text == "0" || text[0] != '0');
    isNumber &= &numbers == &algebra.wide || value <= UINT32_MAX;
    if (isNumber && step.has("pred"))
      return numbers.constant(value ? UINT32_MAX : 0);
    return isNumber ? numbers.constant(isNegative ? -value : value) : termOf(step, words);
  }

  /// For `[base]` and `[base+offset]`.
  std::optional<Term> addressIn(const PtxStep &step, PtxStep::Words words) const {
    if (words.size() < 3 || words[0].text != "[" || words.back().text != "]")
      return std::nullopt;
    std::string rest;
    for (const PtxWord &word : words.subspan(2, words.size() - 3))
      rest += word.text;
    int64_t offset = 0;
    if (!rest.empty() && (std::from_chars(&rest[1], &rest[rest.size()], offset).ec != std::errc() ||
                          rest != "+" + std::to_string(offset)))
      return std::nullopt;
    // These opcodes have one address, and shared memory's take 32 bits.
    Polynomials &numbers =
        step.isOneOf({"ld", "st"}) && step.has("shared") ? algebra.narrow : algebra.wide;
    return mix(numbers.add(termOf(step, words[1]), numbers.constant(offset)), "address");
  }

  Term widened(const PtxStep &step, size_t operand) const {
    Term term = numberIn(step, operand, algebra.narrow);
    bool isSigned = step.opcode.ends_with("s32");
    std::optional<uint64_t> known = algebra.narrow.asConstant(term);
    return !known ? mixAll(term, "widened", isSigned)
                  : algebra.wide.constant(isSigned ? static_cast<int32_t>(*known) : *known);
  }

  std::optional<Term> logicOf(const PtxStep &step, std::string_view name) const {
    Terms &terms = algebra.narrow;
    auto at = [&](size_t n) { return numberIn(step, n, terms); };
    if (name == "not")
      return terms.invert(at(1));
    if (step.operands.size() != 3)
      return std::nullopt;
    if (name == "setp.eq" || name == "setp.ne")
      return name == "setp.eq" ? terms.equal(at(1), at(2))
                               : terms.invert(terms.equal(at(1), at(2)));
    for (auto [own, table] :
         {std::pair("and", Terms::andTable), {"or", Terms::orTable}, {"xor", Terms::xorTable}})
      if (name == own)
        return terms.logic(table, at(1), at(2), terms.constant(0));
    return std::nullopt;
  }

  /// For an instruction with one result and no guard.
  std::optional<Term> interpret(const PtxStep &step) const {
    size_t dot = step.opcode.rfind('.'), count = step.operands.size();
    std::string_view name = step.opcode.substr(0, dot), type = step.opcode.substr(dot + 1);
    bool isWide = step.has("wide");
    Polynomials &numbers = type.ends_with("64") || isWide ? algebra.wide : algebra.narrow;
    auto at = [&](size_t n) {
      return isWide && n < 3 ? widened(step, n) : numberIn(step, n, numbers);
    };
    if (name == "mov" && step.operands[1][0].text != "{")
      return at(1);
    if (name == "or" && count == 3 && (type == "b32" || type == "b64"))
      if (std::optional bits = numbers.asConstant(at(2));
          bits && *bits < numbers.alignmentOf(at(1)))
        return numbers.add(at(1), at(2));
    if (type == "pred" || type == "b32" || type == "s32" || type == "u32")
      if (std::optional<Term> term = logicOf(step, name))
        return term;
    if (type.size() != 3 || type[0] == 'f' || !(type.ends_with("32") || type.ends_with("64")))
      return std::nullopt;
    if ((name == "cvt.s64" || name == "cvt.u64") && type.ends_with("32"))
      return widened(step, 1);
    if (name == "neg")
      return numbers.negate(at(1));
    if ((name == "add" || name == "sub") && count == 3)
      return numbers.add(at(1), name == "add" ? at(2) : numbers.negate(at(2)));
    if ((name == "mul.lo" || name == "mul.wide") && count == 3)
      return numbers.multiply(at(1), at(2));
    if ((name == "mad.lo" || name == "mad.wide") && count == 4)
      return numbers.add(numbers.multiply(at(1), at(2)), at(3));
    if (name == "shl" && count == 3)
      if (std::optional bits = algebra.narrow.asConstant(numberIn(step, 2, algebra.narrow));
          bits && *bits < 64)
        return numbers.scale(at(1), uint64_t{1} << *bits);
    return std::nullopt;
  }

  Hash hashOf(const PtxStep &step) const {
    if (step.opcode.empty())
      return termOf(step, step.words);
    std::vector<Term> operands;
    for (size_t n = 0; n < step.operands.size(); ++n)
      operands.push_back(
          addressIn(step, step.operands[n])
              .value_or(
                  numberIn(step, n, step.opcode.ends_with("64") ? algebra.wide : algebra.narrow)));
    if (step.isOneOf({"add", "mul", "mad", "fma", "and", "or", "xor", "min", "max"}) &&
        operands.size() > 2 && operands[1] > operands[2])
      std::swap(operands[1], operands[2]);
    Term guard = step.guard.empty() ? 0 : termOf(step, step.guard.back());
    Hash hash = mix(step.guard.size() > 2 ? algebra.narrow.invert(guard) : guard, step.opcode);
    for (Term operand : operands)
      hash = mix(hash, operand);
    return hash;
  }

  void evaluate(const PtxStep &step, uint32_t anchor) {
    Hash hash = hashOf(step);
    std::optional<Term> known;
    if (step.isAnchor)
      anchors[anchor] = std::exchange(hash, mixAll(0, "anchor", anchor));
    else if (step.guard.empty() && step.operands.size() > 1 && step.operands[0].size() == 1)
      known = interpret(step);
    for (size_t n = 0; n < step.defines.size(); ++n)
      if (step.defines[n] != none)
        values[step.defines[n]] = known.value_or(mix(hash, n));
  }

  const PtxFlow &ptx;
  PtxAlgebra &algebra;
  BlockOrder order;
  /// For each value that is a join.
  std::vector<std::pair<uint32_t, const PtxFlow::Join *>> places;
  std::vector<uint32_t> anchorsBefore;
  std::map<uint32_t, uint32_t> declared;
};
} // namespace

bool diff::doTheSame(const PtxListing &a, const PtxListing &b) {
  PtxFlow first(a), second(b);
  if (!first.isUnderstood || !second.isUnderstood)
    return false;
  for (bool usesCounters : {false, true}) {
    PtxAlgebra algebra;
    PtxNumberer left(first, algebra), right(second, algebra);
    if (left.graph != right.graph)
      return false;
    if (usesCounters)
      left.useCounters(), right.useCounters();
    if (Rounds::settle(left, right) && left.anchors == right.anchors)
      return true;
  }
  return false;
}
