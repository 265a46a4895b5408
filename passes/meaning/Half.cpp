// Arithmetic on pairs of f16 or bf16 numbers.

#include "passes/meaning/Context.h"

using namespace mlir;
using namespace resass;
using namespace resass::meaning;

static Type takeHalfType(Context &c) {
  return c.take("BF16_V2") ? Type(c.getBF16Type()) : c.getF16Type();
}

static thread::Clamp takeHalfClamp(Context &c) {
  if (c.take("SAT"))
    return thread::Clamp::Saturate;
  if (!c.take("RELU"))
    return thread::Clamp::None;
  if (!c.isZero("pp") || (c.has("pp") && c.operand("pp").invert))
    c.decline("a condition on its clamp");
  return thread::Clamp::Relu;
}

template <typename Op, typename... Slots>
static void writePair(Context &c, Slots... slots) {
  Type type = takeHalfType(c);
  SmallVector<Value> operands = {c.pair(slots, type)...};
  auto op = c.create<Op>(operands.front().getType(), operands);
  op.setFtz(c.take("FTZ"));
  op.setClamp(takeHalfClamp(c));
  c.write("d", op.getResult());
}

static bool isMinusZero(Context &c, StringRef slot) {
  return c.operand(slot).kind == isa::OperandKind::Register && c.isZero(slot) &&
         c.operand(slot).negate;
}

/// Compilers widen a half by adding -0 to it with .F32.
static void halfSum(Context &c) {
  if (!c.take("F32"))
    return writePair<thread::AddOp>(c, "a", "b");
  if (!isMinusZero(c, "a") && !isMinusZero(c, "b"))
    c.decline("two numbers to widen");
  c.write("d", {c.create<arith::ExtFOp>(c.getF32Type(),
                                        c.real(isMinusZero(c, "a") ? "b" : "a", c.getF16Type()))});
}

/// Compilers load a constant through this pipe as -0 * 0 + constant.
static void halfFused(Context &c) {
  c.take("MMA");
  const isa::Operand &addend = c.operand("c");
  auto isNumber = [](uint32_t half) { return (half & 0x7fff) <= 0x7c00; };
  if (isMinusZero(c, "a") && c.isZero("b") && !c.operand("b").negate &&
      addend.kind == isa::OperandKind::Float && addend.format == isa::FloatFormat::F16x2 &&
      isNumber(addend.value) && isNumber(addend.value >> 16) &&
      c.instruction.modifiers.size() == c.instruction.has("MMA"))
    return c.write("d", c.constant(addend.value));
  writePair<thread::FmaOp>(c, "a", "b", "c");
}

/// The outcomes for the low and the high half.
static std::array<Value, 2> compareHalves(Context &c, Type type) {
  thread::Comparison comparison = takeComparison(c);
  bool ftz = c.take("FTZ");
  Value a = c.bitsOf(c.pair("a", type)), b = c.bitsOf(c.pair("b", type));
  auto lane = [&](unsigned first) -> Value {
    Value x = c.reinterpret(c.resize(c.shiftRight(a, first), 16), type);
    Value y = c.reinterpret(c.resize(c.shiftRight(b, first), 16), type);
    return c.create<thread::CompareOp>(comparison, x, y, ftz);
  };
  return {lane(0), lane(16)};
}

static void setHalves(Context &c) {
  Type type = takeHalfType(c);
  std::optional<unsigned> combiner = c.takeOneOf({"AND", "OR", "XOR"});
  Value whenTrue = c.constant(!c.take("BF") ? 0xffff : type.isBF16() ? 0x3f80 : 0x3c00, 16);
  auto lane = [&](Value outcome) {
    return c.select(combineWithPredicate(c, combiner, outcome), whenTrue, c.constant(0, 16));
  };
  auto [low, high] = compareHalves(c, type);
  low = lane(low);
  c.write("d", c.pack(low, lane(high)));
}

static void setPredicatesByHalves(Context &c) {
  auto [low, high] = compareHalves(c, takeHalfType(c));
  if (c.take("H_AND"))
    return writeComparison(c, c.both(low, high));
  std::optional<unsigned> combiner = c.takeOneOf({"AND", "OR", "XOR"});
  c.write("pu", combineWithPredicate(c, combiner, low));
  c.write("pv", combineWithPredicate(c, combiner, high));
}

void meaning::addHalfMeanings(Meanings &meanings) {
  meanings["HADD2"] = halfSum;
  meanings["HMUL2"] = [](Context &c) { writePair<thread::MulOp>(c, "a", "b"); };
  meanings["HFMA2"] = halfFused;
  meanings["HSET2"] = setHalves;
  meanings["HSETP2"] = setPredicatesByHalves;
}
