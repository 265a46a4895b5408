// Instructions that move, count or mask bits.

#include "mlir/Dialect/Math/IR/Math.h"
#include "passes/meaning/Context.h"

using namespace mlir;
using namespace resass;
using namespace resass::meaning;

/// In the special modes, the selector's two low bits choose among four fixed selectors.
static Value takeSelector(Context &c) {
  constexpr std::array<uint64_t, 6> tables = {0x6543543243213210, 0x0123701267015670,
                                              0x3333222211110000, 0x3333322232113210,
                                              0x3210221011100000, 0x3232101032321010};
  Value selector = c.words("b", 1).front();
  std::optional<unsigned> mode = c.takeOneOf({"F4E", "B4E", "RC8", "ECL", "ECR", "RC16"});
  if (!mode)
    return selector;
  Value first = c.resize(c.shiftLeft(c.both(selector, c.constant(3)), 4), 64);
  return c.resize(
      c.create<arith::ShRUIOp>(c.constant(static_cast<int64_t>(tables[*mode]), 64), first), 32);
}

static void permuteBytes(Context &c) {
  std::array sources = {c.words("a", 1).front(), c.words("c", 1).front()};
  std::optional<uint32_t> selector = c.immediate("b");
  auto isHalf = [](unsigned nibbles) {
    unsigned low = nibbles & 15, high = nibbles >> 4 & 15;
    return low < 8 && low % 2 == 0 && high == low + 1;
  };
  if (!selector || !c.instruction.modifiers.empty() ||
      (c.translation.wholeValues && !(isHalf(*selector) && isHalf(*selector >> 8))))
    return c.write("d", {c.create<thread::PermuteOp>(sources[0], sources[1], takeSelector(c))});
  auto piece = [&](unsigned byte, unsigned width) {
    return c.resize(c.shiftRight(sources[byte / 4 % 2], byte % 4 * 8), width);
  };
  auto byteOf = [&](unsigned nibble) {
    return nibble & 8 ? c.shiftRight(piece(nibble, 8), 7, true) : piece(nibble, 8);
  };
  auto halfOf = [&](unsigned nibbles) {
    unsigned low = nibbles & 15, high = nibbles >> 4 & 15;
    return isHalf(nibbles) ? piece(low, 16) : c.pack(byteOf(low), byteOf(high));
  };
  c.write("d", c.pack(halfOf(*selector), halfOf(*selector >> 8)));
}

/// A count of bits in 64 bits: modulo 32 if it wraps, and otherwise at most 32.
static Value bitCount(Context &c, StringRef slot, bool wraps) {
  Value count = c.words(slot, 1).front();
  return c.resize(
      wraps ? c.both(count, c.constant(31)) : c.create<arith::MinUIOp>(count, c.constant(32)), 64);
}

static Value lowBits(Context &c, Value count) {
  return c.invert(c.create<arith::ShLIOp>(c.constant(-1, 64), count));
}

static void extendField(Context &c) {
  Value mask = c.resize(lowBits(c, bitCount(c, "b", c.take("W"))), 32);
  Value field = c.both(c.words("a", 1).front(), mask);
  if (c.take("U32"))
    return c.write("d", field);
  Value sign = c.create<arith::XOrIOp>(mask, c.shiftRight(mask, 1));
  c.write("d", {c.create<arith::SubIOp>(c.create<arith::XOrIOp>(field, sign), sign)});
}

static void bitMask(Context &c) {
  bool wraps = c.take("W");
  c.write("d", c.resize(c.create<arith::ShLIOp>(lowBits(c, bitCount(c, "b", wraps)),
                                                bitCount(c, "a", wraps)),
                        32));
}

/// The highest bit that differs from the sign, or -1. With .SH it is counted from the top.
static void findLeadingOne(Context &c) {
  Value value = c.integer("b");
  if (!c.take("U32"))
    value = c.create<arith::XOrIOp>(value, c.shiftRight(value, 31, true));
  Value zeros = c.create<math::CountLeadingZerosOp>(value);
  Value found = c.compare(arith::CmpIPredicate::ne, value, c.constant(0));
  c.write("d", c.take("SH") ? c.select(found, zeros, c.constant(-1))
                            : c.create<arith::SubIOp>(c.constant(31), zeros));
  c.write("pu", found);
}

void meaning::addBitMeanings(Meanings &meanings) {
  meanings["PRMT"] = permuteBytes;
  meanings["SGXT"] = extendField;
  meanings["BMSK"] = bitMask;
  meanings["FLO"] = findLeadingOne;
  meanings["BREV"] = [](Context &c) {
    c.write("d", {c.create<thread::ReverseOp>(c.integer("b"))});
  };
  meanings["POPC"] = [](Context &c) { c.write("d", {c.create<math::CtPopOp>(c.integer("b"))}); };
}
