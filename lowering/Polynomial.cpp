// 2^x = 2^n * 2^f for the integer n nearest to x, with a cubic for the second factor. The relative
// error is about 1e-4. The result is zero from -127 down, where n takes away the whole exponent
// of 1.

#include "lowering/Distributor.h"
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

  Value shifted, fraction;
  if (auto affine = op.getOperand().getDefiningOp<thread::FmaOp>(); affine && isInAttempt(op)) {
    // Scaled to run from 0 to 1, the exponent is clamped by the instruction that computes it. That
    // turns a NaN into 0.
    bool isFirstScore = isa<BlockArgument>(affine.getA());
    Value scale = b.create<arith::MulFOp>(scalar(isFirstScore ? affine.getB() : affine.getA()),
                                          real(1 / range));
    Value offset = fma(scalar(affine.getC()), real(1 / range), real(-least / range));
    thread::FmaOp share = fma(scale, scalar(isFirstScore ? affine.getA() : affine.getB()), offset);
    share.setClamp(thread::Clamp::Saturate);
    shifted = fma(share, real(range), real(shifter + least));
    fraction = fma(share, real(range), b.create<arith::SubFOp>(real(shifter + least), shifted));
  } else {
    Value x =
        b.create<thread::MaxOp>(scalar(op.getOperand()), real(least), /*ftz=*/true, /*nan=*/true);
    shifted = b.create<arith::AddFOp>(x, real(shifter));
    fraction = b.create<arith::SubFOp>(x, b.create<arith::SubFOp>(shifted, real(shifter)));
  }
  Value power = real(0.05500893F);
  for (float coefficient : {0.24221097F, 0.69328293F, 1.0F})
    power = fma(power, fraction, real(coefficient));
  auto bits = [&](Value x) { return Integer(b, b.create<arith::BitcastOp>(b.getI32Type(), x)); };
  Integer exponent = bits(shifted) << 23;
  return b.create<arith::BitcastOp>(b.getF32Type(), Value(exponent + bits(power)));
}
