// Moves, logic, comparisons and predicates.

#include "passes/meaning/Context.h"

using namespace mlir;
using namespace resass;
using namespace resass::meaning;

/// The function whose truth table is `table`. The first input is the index's highest bit.
static Value applyTable(Context &c, unsigned table, ArrayRef<Value> inputs, unsigned width) {
  if (inputs.empty())
    return c.constant(table & 1 ? -1 : 0, width);
  unsigned half = 1U << (inputs.size() - 1), all = (1U << half) - 1;
  unsigned whenClear = table & all, whenSet = table >> half & all;
  auto rest = [&](unsigned part) { return applyTable(c, part, inputs.drop_front(), width); };
  Value input = inputs.front();
  if (whenClear == whenSet)
    return rest(whenSet);
  if (whenClear == (whenSet ^ all))
    return c.createOrFold<arith::XOrIOp>(input, rest(whenClear));
  if (whenClear == 0 || whenSet == 0)
    return c.both(whenSet ? input : c.invert(input), rest(whenSet | whenClear));
  if (whenClear == all || whenSet == all)
    return c.either(whenSet == all ? input : c.invert(input), rest(whenSet & whenClear));
  return c.either(c.both(input, rest(whenSet)), c.both(c.invert(input), rest(whenClear)));
}

static void logicOfWords(Context &c) {
  c.take("LUT");
  Value result = applyTable(c, c.immediate("lut").value_or(0),
                            {c.integer("a"), c.integer("b"), c.integer("c")}, 32);
  c.write("d", result);
  Value any = c.compare(arith::CmpIPredicate::ne, result, c.constant(0));
  c.write("pu", c.take("PAND") ? c.both(any, c.predicate("pp"))
                               : c.either(any, c.predicate("pp", false)));
}

static void logicOfPredicates(Context &c) {
  c.take("LUT");
  SmallVector<Value> inputs = {c.predicate("a"), c.predicate("b"), c.predicate("c")};
  c.write("pu", applyTable(c, c.immediate("lut").value_or(0), inputs, 1));
  c.write("pv", applyTable(c, c.immediate("lutv").value_or(0), inputs, 1));
}

Value meaning::combineWithPredicate(Context &c, std::optional<unsigned> combiner, Value outcome) {
  Value other = c.predicate("pp");
  if (combiner == 2U)
    return c.create<arith::XOrIOp>(outcome, other);
  return combiner == 1U ? c.either(outcome, other) : c.both(outcome, other);
}

void meaning::writeComparison(Context &c, Value outcome) {
  std::optional<unsigned> combiner = c.takeOneOf({"AND", "OR", "XOR"});
  c.write("pu", combineWithPredicate(c, combiner, outcome));
  c.write("pv", combineWithPredicate(c, combiner, c.invert(outcome)));
}

static void compareIntegers(Context &c) {
  using enum arith::CmpIPredicate;
  std::optional<unsigned> relation = c.takeOneOf({"EQ", "NE", "LT", "LE", "GT", "GE"});
  if (!relation) {
    c.takeAll({"U32", "U64", "S64", "EX"});
    return writeComparison(c, c.constant(c.takeOneOf({"F", "T"}) == 1U, 1));
  }
  constexpr std::array bySign = {std::array{eq, ne, slt, sle, sgt, sge},
                                 std::array{eq, ne, ult, ule, ugt, uge}};
  std::optional<unsigned> type = c.takeOneOf({"U32", "U64", "S64"});
  unsigned width = type > 0U ? 64 : 32;
  Value a = c.integer("a", width), b = c.integer("b", width);
  arith::CmpIPredicate predicate = bySign[type && *type < 2][*relation];
  Value outcome = c.compare(predicate, a, b);
  // These are upper words. If they are equal, the comparison of the lower ones decides.
  if (c.take("EX")) {
    Value lower = c.predicate("pq");
    if (auto low = lower.getDefiningOp<arith::CmpIOp>();
        c.translation.wholeValues && width == 32 && low &&
        low.getPredicate() == bySign[1][*relation] && low.getLhs().getType() == a.getType())
      return writeComparison(
          c, c.compare(predicate, c.pack(low.getLhs(), a), c.pack(low.getRhs(), b)));
    outcome = *relation == 0   ? c.both(outcome, lower)
              : *relation == 1 ? c.either(outcome, lower)
                               : c.select(c.compare(eq, a, b), lower, outcome);
  }
  writeComparison(c, outcome);
}

static SmallVector<unsigned> maskedPredicates(Context &c) {
  std::optional<uint32_t> mask = c.immediate("b");
  if (!mask)
    c.decline("a mask in a register");
  return llvm::filter_to_vector(llvm::seq(7U), [&](unsigned bit) { return *mask >> bit & 1; });
}

static void predicatesToWord(Context &c) {
  unsigned first = 8 * c.takeOneOf({"B0", "B1", "B2", "B3"}).value_or(0);
  SmallVector<unsigned> bits = maskedPredicates(c);
  Value word = c.both(c.integer("a"), c.constant(~((*c.immediate("b") & 0xff) << first)));
  for (auto [bit, predicate] : llvm::zip(bits, c.rawWords("predicates", bits.size())))
    word = c.either(word, c.shiftLeft(c.resize(predicate, 32), first + bit));
  c.write("d", word);
}

static void wordToPredicates(Context &c) {
  StringRef byte = c.operand("a").name;
  unsigned first = byte.empty() ? 0 : 8 * (byte.back() - '0');
  Value word = c.rawWords("a", 1).front();
  c.write("d", llvm::map_to_vector(maskedPredicates(c), [&](unsigned bit) {
            return c.resize(c.shiftRight(word, first + bit), 1);
          }));
}

void meaning::addLogicMeanings(Meanings &meanings) {
  meanings["LOP3"] = logicOfWords;
  meanings["PLOP3"] = logicOfPredicates;
  meanings["ISETP"] = compareIntegers;
  meanings["P2R"] = meanings["UP2UR"] = predicatesToWord;
  meanings["R2P"] = meanings["UR2UP"] = wordToPredicates;
  meanings["MOV"] = [](Context &c) {
    if (c.immediate("mask").value_or(0xf) != 0xf)
      c.decline("a lane mask");
    c.take("SPILL");
    c.write("d", c.words("b", c.take("64") ? 2 : 1));
  };
  meanings["MOV64IUR"] = [](Context &c) { c.write("d", c.words("b", 2)); };
  meanings["SEL"] = [](Context &c) {
    unsigned width = c.take("64") ? 64 : 32;
    c.write("d", c.select(c.predicate("pp"), c.integer("a", width), c.integer("b", width)));
  };
}
