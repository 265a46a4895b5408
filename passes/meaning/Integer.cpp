// Integer arithmetic and shifts.

#include "mlir/Dialect/Math/IR/Math.h"
#include "passes/meaning/Context.h"

using namespace mlir;
using namespace resass::meaning;

/// An addend as the carry chain sees it: negation is inversion plus one, in 33 bits.
static Value wideAddend(Context &c, StringRef slot) {
  if (!c.has(slot) || !c.operand(slot).negate)
    return c.resize(c.integer(slot), 64);
  return c.add(c.resize(c.invert(c.rawWords(slot, 1).front()), 64), c.constant(1, 64));
}

static Value carryOf(Context &c, Value wideSum) { return c.resize(c.shiftRight(wideSum, 32), 1); }

/// With .X, the predicate in `slot` as a number.
static Value carryIn(Context &c, bool extended, StringRef slot, unsigned width = 32) {
  return extended ? c.resize(c.predicate(slot, false), width) : c.constant(0, width);
}

/// The two carry predicates say that the sum reached 2^32 and 2^33.
static void addThree(Context &c) {
  bool extended = c.take("X");
  Value sum = c.add(c.add(c.integer("a"), c.integer("b")), c.integer("c"));
  c.write("d", extended ? c.add(c.add(sum, carryIn(c, true, "pp")), carryIn(c, true, "pq")) : sum);
  if (!c.isUsed("pu") && !c.isUsed("pv"))
    return;
  Value partial =
      c.add(c.add(wideAddend(c, "a"), wideAddend(c, "b")), carryIn(c, extended, "pp", 64));
  Value first = carryOf(c, partial), second = c.constant(0, 1);
  if (extended || !c.isZero("c") || c.operand("c").negate)
    second = carryOf(c, c.add(c.add(c.resize(c.resize(partial, 32), 64), wideAddend(c, "c")),
                              carryIn(c, extended, "pq", 64)));
  c.write("pu", c.either(first, second));
  c.write("pv", c.both(first, second));
}

static void multiplyAdd(Context &c) {
  bool isSigned = !c.take("U32"), extended = c.take("X"), wide = c.take("WIDE"),
       high = c.take("HI");
  if (!wide && !high) {
    Value sum = c.add(c.create<arith::MulIOp>(c.integer("a"), c.integer("b")), c.integer("c"));
    return c.write("d", extended ? c.add(sum, carryIn(c, true, "pp")) : sum);
  }
  auto factor = [&](StringRef slot) { return c.resize(c.words(slot, 1).front(), 64, isSigned); };
  Value addend = c.integer("c", 64);
  Value sum = c.add(c.create<arith::MulIOp>(factor("a"), factor("b")), addend);
  if (!extended && !c.operand("c").negate)
    c.write("pu", c.compare(arith::CmpIPredicate::ult, sum, addend));
  if (extended && high)
    c.decline("a carry into its upper half");
  if (extended)
    sum = c.add(sum, carryIn(c, true, "pp", 64));
  c.write("d", wide ? sum : c.upperWord(sum));
}

static void shiftAdd(Context &c) {
  bool high = c.take("HI"), extended = c.take("X"), widensSign = c.take("SX32");
  unsigned bits = c.immediate("shift").value_or(0);
  Value shifted;
  if (!high) {
    shifted = c.shiftLeft(c.integer("a"), bits);
  } else if (Value low = c.words("a", 1).front(); widensSign) {
    shifted = extended ? c.upperWord(c.shiftLeft(c.resize(low, 64, true), bits))
                       : c.shiftRight(low, 32 - bits, true);
  } else {
    shifted = c.isZero("c") ? c.shiftRight(low, 32 - bits)
                            : c.upperWord(c.shiftLeft(c.pack(low, c.words("c", 1).front()), bits));
  }
  c.write("d", c.add(c.add(shifted, c.integer("b")), carryIn(c, extended, "pp")));
  if (c.isUsed("pu") && !c.operand("a").negate)
    c.write("pu", carryOf(c, c.add(c.add(c.resize(shifted, 64), wideAddend(c, "b")),
                                   carryIn(c, extended, "pp", 64))));
}

static void funnelShift(Context &c) {
  bool left = c.takeOneOf({"L", "R"}) == 0U, wraps = c.take("W"), high = c.take("HI");
  std::optional<unsigned> type = c.takeOneOf({"U32", "S32", "U64", "S64"});
  if (!type)
    c.decline("no type");
  bool isSigned = *type & 1;
  unsigned limit = *type < 2 ? 32 : 64;
  Value low = c.words("a", 1).front(), upper = c.words("c", 1).front(), pair = c.pack(low, upper);
  if (std::optional<uint32_t> amount = c.immediate("b")) {
    unsigned bits = wraps ? *amount % limit : std::min(*amount, limit);
    if (left)
      return c.write("d", high ? c.upperWord(c.shiftLeft(pair, bits)) : c.shiftLeft(low, bits));
    return c.write("d", high ? c.shiftRight(upper, bits, isSigned)
                             : c.resize(c.shiftRight(pair, bits, isSigned), 32));
  }
  Value amount = c.words("b", 1).front();
  amount = wraps ? c.both(amount, c.constant(limit - 1))
                 : c.create<arith::MinUIOp>(amount, c.constant(limit));
  // A shift by the whole width is poison upstream, so it is done in two.
  Value once = c.resize(c.shiftRight(amount, 1), 64);
  Value again = c.create<arith::SubIOp>(c.resize(amount, 64), once), shifted = pair;
  for (Value bits : {once, again})
    shifted = left       ? c.create<arith::ShLIOp>(shifted, bits).getResult()
              : isSigned ? c.create<arith::ShRSIOp>(shifted, bits).getResult()
                         : c.create<arith::ShRUIOp>(shifted, bits);
  c.write("d", high ? c.upperWord(shifted) : c.resize(shifted, 32));
}

/// The minimum if `pp` holds, else the maximum.
static void writeExtremum(Context &c, Value a, Value b) {
  bool isUnsigned = c.take("U32");
  Value least =
      isUnsigned ? c.create<arith::MinUIOp>(a, b).getResult() : c.create<arith::MinSIOp>(a, b);
  Value most =
      isUnsigned ? c.create<arith::MaxUIOp>(a, b).getResult() : c.create<arith::MaxSIOp>(a, b);
  c.write("d", c.createOrFold<arith::SelectOp>(c.predicate("pp"), least, most));
}

void resass::meaning::addIntegerMeanings(Meanings &meanings) {
  meanings["IADD3"] = addThree;
  meanings["IMAD"] = multiplyAdd;
  meanings["LEA"] = shiftAdd;
  meanings["SHF"] = funnelShift;
  meanings["VIADD"] = [](Context &c) { c.write("d", c.add(c.integer("a"), c.integer("b"))); };
  meanings["IABS"] = [](Context &c) { c.write("d", {c.create<math::AbsIOp>(c.integer("b"))}); };
  meanings["IMNMX"] =
      meanings["VIMNMX"] = [](Context &c) { writeExtremum(c, c.integer("a"), c.integer("b")); };
  meanings["VIADDMNMX"] = [](Context &c) {
    writeExtremum(c, c.add(c.integer("a"), c.integer("b")), c.integer("c"));
  };
}
