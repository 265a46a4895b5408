#include "passes/schedule/attention/Exponents.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "passes/schedule/Maps.h"

using namespace mlir;
using namespace resass;
using namespace resass::schedule;

/// A bias below this is within 2^-13 of its true value, which rounding to 16 bits hides.
static constexpr float largestBias = 4096;
/// The greatest power of two in fp16.
static constexpr int highestHalfExponent = 15;

/// The factor's exponent is the scale times the difference of the maxima.
static Value scaleOf(ImplicitLocOpBuilder &b, tile::MapOp factor) {
  IRMapping mapping;
  mapping.map(factor.getBody()->getArguments(),
              ValueRange{floatConstant(b, 1), floatConstant(b, 0)});
  for (Operation &op : factor.getBody()->without_terminator())
    b.clone(op, mapping);
  return mapping.lookupOrDefault(powerOf(factor).getOperand());
}

Exponents::Exponents(ImplicitLocOpBuilder &b, OnlineSoftmax softmax, int doublings)
    : b(b), scale(scaleOf(b, softmax.factor)) {
  auto kernel = softmax.weights->getParentOfType<tile::KernelOp>();
  if (weightType(kernel).isF16())
    headroom = static_cast<float>(highestHalfExponent - doublings);
  Value inverse = b.create<thread::ApproxOp>(thread::Function::Rcp, scale);
  auto inScores = [&](float exponent) -> Value {
    if (exponent == 0)
      return floatConstant(b, 0);
    return b.create<thread::MulOp>(inverse, floatConstant(b, exponent), /*ftz=*/true);
  };
  slack = inScores(static_cast<float>(doublings));
  limit = inScores(showsWeightErrors(kernel) ? 0 : largestBias);
}

Value Exponents::isLarge(Value maximum) {
  return b.create<arith::CmpFOp>(arith::CmpFPredicate::UGE, b.create<math::AbsFOp>(maximum), limit);
}

Value Exponents::usualCeiling(Value maximum) {
  return b.create<thread::AddOp>(maximum, slack, /*ftz=*/true);
}

Value Exponents::ceiling(Value maximum) {
  Value large = isLarge(maximum), usual = usualCeiling(maximum);
  return b.create<arith::SelectOp>(large, floatConstant(b, NAN), usual);
}

Value Exponents::exceeds(Value score, Value ceiling) {
  return b.create<arith::CmpFOp>(arith::CmpFPredicate::UGT, score, ceiling);
}

Value Exponents::anchor(Value maximum) {
  Value large = isLarge(maximum);
  return b.create<arith::SelectOp>(large, maximum, floatConstant(b, 0));
}

Value Exponents::isFinitelyLarge(Value maximum) {
  Value hasScore =
      b.create<arith::CmpFOp>(arith::CmpFPredicate::UNE, maximum, floatConstant(b, -INFINITY));
  return b.create<arith::AndIOp>(hasScore, isLarge(maximum));
}

Value Exponents::needsAnchor(Value old, Value maximum) {
  Value had = isFinitelyLarge(old);
  return b.create<arith::OrIOp>(had, isLarge(maximum));
}

Value Exponents::subtract(Value x, Value y) {
  return b.create<thread::AddOp>(x, b.create<arith::NegFOp>(y), /*ftz=*/true);
}

Value Exponents::anchored(Value score, Value maximum) {
  Value has = isFinitelyLarge(maximum);
  return subtract(score, b.create<arith::SelectOp>(has, maximum, floatConstant(b, 0)));
}

Value Exponents::usualFactor(Value old, Value bias) {
  return power(subtract(bias, usualBias(old)));
}

Value Exponents::usualBias(Value maximum) {
  Value negated = b.create<arith::NegFOp>(maximum);
  return b.create<thread::FmaOp>(negated, scale, floatConstant(b, headroom), /*ftz=*/true);
}

Value Exponents::bias(Value maximum) {
  Value large = isLarge(maximum), usual = usualBias(maximum);
  return b.create<arith::SelectOp>(large, floatConstant(b, headroom), usual);
}

thread::ApproxOp Exponents::power(Value exponent) {
  return b.create<thread::ApproxOp>(thread::Function::Ex2, exponent);
}

thread::ApproxOp Exponents::weight(Value anchored, Value bias) {
  return power(b.create<thread::FmaOp>(anchored, scale, bias, /*ftz=*/true));
}

/// It is zero for equal infinities too.
Value Exponents::difference(Value x, Value y) {
  Value equal = b.create<arith::CmpFOp>(arith::CmpFPredicate::OEQ, x, y);
  Value gap = subtract(x, y);
  return b.create<arith::SelectOp>(equal, floatConstant(b, 0), gap);
}

Value Exponents::exponentOf(Value score, Value maximum) {
  Value anchored = difference(score, anchor(maximum));
  return b.create<thread::FmaOp>(anchored, scale, bias(maximum), /*ftz=*/true);
}

Value Exponents::factorBetween(Value old, Value maximum) {
  Value oldAnchor = anchor(old), newBias = bias(maximum);
  Value moved = difference(oldAnchor, anchor(maximum));
  return weight(moved, subtract(newBias, bias(old)));
}

Value Exponents::factorInto(Value maximum) { return power(exponentOf(maximum, maximum)); }

Value Exponents::factorOutOf(Value maximum, Value greatest) {
  return power(b.create<arith::NegFOp>(exponentOf(greatest, maximum)));
}
