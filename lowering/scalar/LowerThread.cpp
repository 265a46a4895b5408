// The scalar ops of the thread dialect, each as the one instruction that it stands for.

#include "lowering/Passes.h"
#include "lowering/hopper/Assembly.h"
#include "lowering/scalar/ScalarAssembly.h"
#include "llvm/ADT/TypeSwitch.h"

namespace resass::lowering {
#define GEN_PASS_DEF_LOWERTHREAD
#include "lowering/Passes.h.inc"
} // namespace resass::lowering

using namespace mlir;
using namespace resass;
using namespace resass::lowering;

static StringRef ftzSuffix(Operation *op) { return op->hasAttr("ftz") ? ".ftz" : ""; }

/// Whether LLVM has an intrinsic for the op, which it can then fold and move.
static bool hasIntrinsic(Operation *op) {
  auto isWord = [](Type type) { return type.isF32() || type.isInteger(32); };
  auto isUsual = [&](StringRef name) {
    auto variant = op->getAttrOfType<IntegerAttr>(name);
    return !variant || variant.getInt() == 0;
  };
  if (auto approx = dyn_cast<thread::ApproxOp>(op);
      approx && approx.getFunction() >= thread::Function::Tanh)
    return false;
  return llvm::all_of(op->getOperandTypes(), isWord) &&
         llvm::all_of(op->getResultTypes(), isWord) && isUsual("clamp") && !op->hasAttr("nan") &&
         (isUsual("rounding") || llvm::isa<thread::IntToFloatOp, thread::FloatToIntOp>(op));
}

static Value lowerPack(ImplicitLocOpBuilder &b, thread::PackOp op) {
  Type type = op.getType();
  Value low = b.create<arith::ExtUIOp>(type, op.getLow());
  Value high = b.create<arith::ExtUIOp>(type, op.getHigh());
  Value half =
      b.create<arith::ConstantOp>(b.getIntegerAttr(type, type.getIntOrFloatBitWidth() / 2));
  return b.create<arith::OrIOp>(low, b.create<arith::ShLIOp>(high, half));
}

/// PTX has no such test, so it is made on the exponents.
static Value lowerDivisionCheck(ImplicitLocOpBuilder &b, thread::DivisionCheckOp op) {

  auto field = [&](int value) -> Value {
    return b.create<arith::ConstantIntOp>(value * (1 << 23), 32);
  };
  auto exponent = [&](Value real) -> Value {
    return b.create<arith::AndIOp>(b.create<arith::BitcastOp>(b.getI32Type(), real), field(255));
  };
  auto outside = [&](Value value, int least, int most) -> Value {
    return b.create<arith::CmpIOp>(arith::CmpIPredicate::ugt,
                                   b.create<arith::SubIOp>(value, field(least)),
                                   field(most - least));
  };
  Value dividend = exponent(op.getDividend()), divisor = exponent(op.getDivisor());
  Value either = outside(dividend, 25, 254);
  either = b.create<arith::OrIOp>(outside(divisor, 2, 251), either);
  return b.create<arith::OrIOp>(either,
                                outside(b.create<arith::SubIOp>(dividend, divisor), -124, 126));
}

/// The value that replaces `op`, or none if it isn't a scalar thread op.
static Value lowerThreadOp(Operation *op) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  auto call = [&](const Twine &name) {
    if (!hasIntrinsic(op))
      return scalarAssembly(b, op);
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
      .Case([&](thread::ApproxOp approx) {
        return call(stringifyFunction(approx.getFunction()) + ".approx.ftz.f");
      })
      .Case<thread::CompareOp, thread::RoundOp, thread::ConvertOp, thread::PermuteOp,
            thread::DotOp>([&](auto) { return scalarAssembly(b, op); })
      .Case([&](thread::PackOp pack) {
        return packsConversions(pack) ? scalarAssembly(b, op) : lowerPack(b, pack);
      })
      .Case([&](thread::CastOp cast) -> Value {
        return b.create<LLVM::BitcastOp>(cast.getType(), cast.getOperand());
      })
      .Case([&](thread::ReverseOp reverse) -> Value {
        return b.create<LLVM::BitReverseOp>(reverse.getOperand());
      })
      .Case([&](thread::DivisionCheckOp check) { return lowerDivisionCheck(b, check); })
      .Case([&](thread::UndefinedOp undefined) -> Value {
        return b.create<LLVM::ZeroOp>(undefined.getType());
      })
      .Default([](Operation *) { return Value(); });
}

namespace {
struct LowerThreadPass : lowering::impl::LowerThreadBase<LowerThreadPass> {
  void runOnOperation() override {
    SmallVector<Operation *> ops;
    getOperation().walk([&](Operation *op) {
      if (llvm::isa<thread::ThreadDialect>(op->getDialect()))
        ops.push_back(op);
    });
    // All are built first, so that each still finds the thread ops that make its operands.
    SmallVector<std::pair<Operation *, Value>> replacements;
    for (Operation *op : ops)
      if (Value lowered = lowerThreadOp(op))
        replacements.emplace_back(op, lowered);
    for (auto [op, lowered] : replacements) {
      op->getResult(0).replaceAllUsesWith(lowered);
      op->erase();
    }
  }
};
} // namespace
