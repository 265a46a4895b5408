// The scalar ops of the thread dialect, each as the one instruction that it stands for.

#include "lowering/Assembly.h"
#include "lowering/Passes.h"
#include "llvm/ADT/TypeSwitch.h"

namespace resass::lowering {
#define GEN_PASS_DEF_LOWERTHREAD
#include "lowering/Passes.h.inc"
} // namespace resass::lowering

using namespace mlir;
using namespace resass;
using namespace resass::lowering;

static StringRef ftzSuffix(Operation *op) { return op->hasAttr("ftz") ? ".ftz" : ""; }

static Value lowerApprox(ImplicitLocOpBuilder &b, thread::ApproxOp op) {
  if (op.getFunction() == thread::Function::Tanh)
    return Assembly{.text = "tanh.approx.f32 $0, $1;",
                    .inputs = {op.getOperand()},
                    .results = {op.getType()},
                    .pure = true}
        .emit(b)
        .front();
  return callNvvm(b, stringifyFunction(op.getFunction()) + ".approx.ftz.f", op.getType(),
                  op.getOperand());
}

/// LLVM flushes subnormals in all of a function's comparisons or in none, so this is PTX.
static Value lowerCompare(ImplicitLocOpBuilder &b, thread::CompareOp op) {
  thread::Comparison comparison = op.getComparison();
  if (comparison == thread::Comparison::Never || comparison == thread::Comparison::Always)
    return b.create<arith::ConstantIntOp>(comparison == thread::Comparison::Always, 1);
  Assembly compare{
      .text =
          ("setp." + stringifyComparison(comparison) + ftzSuffix(op) + ".f32 $0, $1, $2;").str(),
      .inputs = {op.getLhs(), op.getRhs()},
      .results = {op.getType()},
      .pure = true};
  return compare.emit(b).front();
}

static Value lowerPack(ImplicitLocOpBuilder &b, thread::PackOp op) {
  Type type = op.getType();
  Value low = b.create<arith::ExtUIOp>(type, op.getLow());
  Value high = b.create<arith::ExtUIOp>(type, op.getHigh());
  Value half =
      b.create<arith::ConstantOp>(b.getIntegerAttr(type, type.getIntOrFloatBitWidth() / 2));
  return b.create<arith::OrIOp>(low, b.create<arith::ShLIOp>(high, half));
}

/// The value that replaces `op`, or none if it isn't a scalar thread op.
static Value lowerThreadOp(Operation *op) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  auto call = [&](const Twine &name) {
    return callNvvm(b, name, op->getResult(0).getType(), op->getOperands());
  };
  return TypeSwitch<Operation *, Value>(op)
      .Case<thread::AddOp, thread::MulOp, thread::FmaOp>(
          [&](auto) { return call(op->getName().stripDialect() + ".rn" + ftzSuffix(op) + ".f"); })
      .Case<thread::MinOp, thread::MaxOp>(
          [&](auto) { return call("f" + op->getName().stripDialect() + ftzSuffix(op) + ".f"); })
      .Case([&](thread::IntToFloatOp convert) {
        return call((convert.getIsSigned() ? "i2f." : "ui2f.") +
                    stringifyRounding(convert.getRounding()));
      })
      .Case([&](thread::FloatToIntOp convert) {
        return call((convert.getIsSigned() ? "f2i." : "f2ui.") +
                    stringifyRounding(convert.getRounding()) + ftzSuffix(op));
      })
      .Case([&](thread::ApproxOp approx) { return lowerApprox(b, approx); })
      .Case([&](thread::CompareOp compare) { return lowerCompare(b, compare); })
      .Case([&](thread::PackOp pack) { return lowerPack(b, pack); })
      .Case([&](thread::UndefinedOp undefined) -> Value {
        return b.create<LLVM::ZeroOp>(undefined.getType());
      })
      .Default([](Operation *) { return Value(); });
}

namespace {
struct LowerThreadPass : lowering::impl::LowerThreadBase<LowerThreadPass> {
  void runOnOperation() override {
    getOperation().walk([](Operation *op) {
      if (Value lowered = lowerThreadOp(op)) {
        op->getResult(0).replaceAllUsesWith(lowered);
        op->erase();
      }
    });
  }
};
} // namespace
