// Floating-point operations are never regrouped. Only their operands and signs change places.

#include "diff/Operation.h"

#include <algorithm>
#include <utility>

using namespace resass;
using namespace resass::diff;

static bool isAmong(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

/// Moves the sign of a number into `negate`. A pair of halves has two, which must agree.
static void separateSign(Operation &op, Source &source) {
  uint32_t signs = op.name[0] == 'H' ? 0x80008000 : 0x80000000;
  std::optional<uint64_t> top =
      source.words.empty() ? std::nullopt : op.terms.asConstant(source.words.back());
  if (!top || !source.suffix.empty() || (*top & signs) != signs || source.absolute)
    return;
  source.words.back() = op.terms.constant(*top ^ signs);
  source.negate = !source.negate;
}

static bool holds(const Operation &op, std::string_view slot, uint32_t bits, bool negate) {
  return op.source(slot).hash() == Source{{op.terms.constant(bits)}, negate}.hash();
}

/// ptxas has HFMA2 load constants, add and multiply, to keep another pipe busy.
static void simplifyHalves(Operation &op) {
  std::erase(op.modifiers, "MMA");
  bool isBrain = op.has("BF16_V2");
  if (op.modifiers.size() > size_t{isBrain})
    return;
  Source &b = op.sources[op.slotOf("b")], &c = op.sources[op.slotOf("c")];
  if (std::optional<uint64_t> bits = op.terms.asConstant(op.word("c"));
      bits && c.suffix.empty() && !c.absolute && holds(op, "a", 0, true) &&
      holds(op, "b", 0, false)) {
    uint32_t infinity = isBrain ? 0x7f80 : 0x7c00;
    if ((*bits & 0x7fff) <= infinity && (*bits >> 16 & 0x7fff) <= infinity)
      op.write("d", {op.terms.constant(*bits ^ (c.negate ? 0x80008000 : 0))});
  } else if (holds(op, "b", isBrain ? 0x3f803f80 : 0x3c003c00, false)) {
    op.name = "HADD2";
    b = std::exchange(c, {});
  } else if (holds(op, "c", 0, true)) {
    op.name = "HMUL2";
    c = {};
  }
}

static void compareFloats(Operation &op) {
  // The bits of a relation's place say that it holds for less, equal, greater and unordered.
  constexpr std::array<std::string_view, 16> relations = {"F",   "LT",  "EQ",  "LE",  "GT",  "NE",
                                                          "GE",  "NUM", "NAN", "LTU", "EQU", "LEU",
                                                          "GTU", "NEU", "GEU", "T"};
  unsigned relation = std::ranges::find_first_of(relations, op.modifiers) - relations.begin();
  if (relation == relations.size())
    return;
  bool isOpposite = relation & 8;
  relation ^= isOpposite ? 15 : 0;
  Hash a = op.source("a").hash(), b = op.source("b").hash();
  if (a > b)
    relation = (relation & 2) | (relation & 1) << 2 | relation >> 2;
  Term outcome = mixAll(0, op.name, op.has("FTZ"), relation, std::min(a, b), std::max(a, b));
  writeComparison(op, isOpposite ? op.terms.invert(outcome) : outcome);
}

void diff::interpretFloats(Operation &op) {
  auto multiplies = [&] {
    return isAmong(op.name, {"FMUL", "FFMA", "DMUL", "DFMA", "HMUL2", "HFMA2"});
  };
  bool compares = isAmong(op.name, {"FSETP", "DSETP"});
  bool isSymmetric = isAmong(op.name, {"IMNMX", "VIMNMX", "FMNMX", "HMNMX2"}) && !op.writes("pu") &&
                     !op.writes("pv");
  if (multiplies() || compares || isAmong(op.name, {"FADD", "DADD", "HADD2"}))
    for (std::string_view slot : {"a", "b", "c"}) {
      if (op.instruction.find(slot))
        separateSign(op, op.sources[op.slotOf(slot)]);
    }
  else if (!isSymmetric)
    return;
  if (compares)
    return compareFloats(op);
  if (op.name == "HFMA2")
    simplifyHalves(op);
  Source &a = op.sources[op.slotOf("a")], &b = op.sources[op.slotOf("b")];
  bool isNegative =
      multiplies() && std::exchange(a.negate, false) != std::exchange(b.negate, false);
  if (a.hash() > b.hash())
    std::swap(a, b);
  a.negate |= isNegative;
}
