// 2^x = 2^n * 2^f for the integer n nearest to x, with a cubic for the second factor. The relative
// error is about 1e-4. The result is zero from -127 down, where n takes away the whole exponent
// of 1.

#include "lowering/hopper/Distributor.h"
#include "passes/schedule/Maps.h"

using namespace mlir;
using namespace resass;
using namespace resass::lowering;

/// Whether the step that `op` is in runs again if a score is NaN, which wins a maximum of bits.
static bool isInAttempt(Operation *op) {
  return llvm::any_of(op->getParentOp()->getBlock()->getOps<hopper::FoldOp>(),
                      [](hopper::FoldOp fold) { return fold.getPositive(); });
}

Value Distributor::polynomialPower(thread::ApproxOp op) {
  constexpr float least = -127, range = 256;
  // A sum with this has n in its lowest bits.
  constexpr float shifter = 3 << 22;
  auto real = [&](float number) { return schedule::floatConstant(b, number); };
  auto scalar = [&](Value value) { return registersOf(value).front(); };
  auto fma = [&](Value x, Value y, Value z) {
    return b.create<thread::FmaOp>(x, y, z, /*ftz=*/true);
  };

  // Scaled to run from 0 to 1, the exponent is clamped by the instruction that computes it.
  Value score = scalar(op.getOperand()), scale = real(1), bias = real(0);
  if (auto affine = op.getOperand().getDefiningOp<thread::FmaOp>()) {
    score = scalar(affine.getA());
    scale = scalar(affine.getB());
    bias = scalar(affine.getC());
  }
  scale = b.create<arith::MulFOp>(scale, real(1 / range));
  thread::FmaOp share = fma(scale, score, fma(bias, real(1 / range), real(-least / range)));
  share.setClamp(thread::Clamp::Saturate);
  Value shifted = fma(share, real(range), real(shifter + least));
  Value fraction = fma(share, real(range), b.create<arith::SubFOp>(real(shifter + least), shifted));
  Value power = real(0.05500893F);
  for (float coefficient : {0.24221097F, 0.69328293F, 1.0F})
    power = fma(power, fraction, real(coefficient));
  auto bits = [&](Value x) { return Integer(b, b.create<arith::BitcastOp>(b.getI32Type(), x)); };
  Integer exponent = bits(shifted) << 23;
  power = b.create<arith::BitcastOp>(b.getF32Type(), Value(exponent + bits(power)));
  if (isInAttempt(op))
    return power;
  // The clamp turns a NaN into 0.
  return b.create<arith::SelectOp>(b.create<arith::CmpFOp>(arith::CmpFPredicate::UNO, score, score),
                                   score, power);
}
