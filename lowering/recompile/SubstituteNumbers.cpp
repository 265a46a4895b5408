// bf16, and the variants of f16 and f32 instructions that came with sm_80. Each substitute gives
// the bits that the instruction gives.

#include "lowering/recompile/Substitutes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace resass;
using namespace resass::recompile;
using thread::Clamp;
using thread::Rounding;

static constexpr int64_t halfNan = 0x7fff, halfSign = 0x8000;

static bool holdsBfloats(Value value) { return getElementTypeOrSelf(value).isBF16(); }

Value Substitutes::isNan(Value real) {
  return create<thread::CompareOp>(thread::Comparison::Nan, real, real, false);
}

Value Substitutes::widen(Value half) {
  if (half.getType().isF16())
    return create<arith::ExtFOp>(getF32Type(), half);
  Value bits = create<arith::ExtUIOp>(getI32Type(), bitcast(half, getI16Type()));
  return bitcast(with<arith::ShLIOp>(bits, 16), getF32Type());
}

Value Substitutes::narrow(Value real, Type type, bool towardZero) {
  if (type.isF16())
    return create<thread::ConvertOp>(type, real, false,
                                     towardZero ? Rounding::Zero : Rounding::Nearest);
  Value bits = bitcast(real, getI32Type());
  if (!towardZero) {
    Value odd = with<arith::AndIOp>(with<arith::ShRUIOp>(bits, 16), 1);
    bits = create<arith::AddIOp>(with<arith::AddIOp>(bits, 0x7fff), odd);
  }
  bits = choose(isNan(real), number(halfNan), with<arith::ShRUIOp>(bits, 16));
  return bitcast(create<arith::TruncIOp>(getI16Type(), bits), type);
}

/// The one NaN that arithmetic gives has no sign, so `relu` leaves it alone.
Value Substitutes::clamp(Value half, Clamp clamp, bool finite) {
  Value bits = bitcast(half, getI16Type());
  if (finite) {
    Value isInfinite = test(arith::CmpIPredicate::eq, with<arith::AndIOp>(bits, halfNan),
                            half.getType().isF16() ? 0x7c00 : 0x7f80);
    bits = choose(isInfinite, with<arith::SubIOp>(bits, 1), bits);
  }
  if (clamp == Clamp::Relu)
    bits = with<arith::MaxSIOp>(bits, 0);
  return bitcast(bits, half.getType());
}

Value Substitutes::eachHalf(ValueRange operands, function_ref<Value(Values)> compute) {
  auto pair = dyn_cast<VectorType>(operands.front().getType());
  if (!pair)
    return compute(operands);
  auto half = [&](int64_t first) {
    return bitcast(
        compute(llvm::map_to_vector<6>(operands,
                                       [&](Value operand) {
                                         Value word = create<thread::CastOp>(getI32Type(), operand);
                                         word = create<arith::TruncIOp>(
                                             getI16Type(), with<arith::ShRUIOp>(word, first));
                                         return bitcast(word, pair.getElementType());
                                       })),
        getI16Type());
  };
  Value low = half(0);
  return create<thread::CastOp>(pair, create<thread::PackOp>(getI32Type(), low, half(16)));
}

/// Rounding to f32 and then to bf16 could round twice in the same direction. It can't if an inexact
/// f32 is made odd.
Value Substitutes::roundedOnce(Operation *op, Values operands) {
  for (Value &operand : operands)
    operand = widen(operand);
  auto compute = [&](Rounding rounding) -> Value {
    if (llvm::isa<thread::AddOp>(op))
      return create<thread::AddOp>(operands[0], operands[1], false, rounding);
    if (llvm::isa<thread::MulOp>(op))
      return create<thread::MulOp>(operands[0], operands[1], false, rounding);
    return create<thread::FmaOp>(operands[0], operands[1], operands[2], false, rounding);
  };
  Value down = compute(Rounding::Down), up = compute(Rounding::Up);
  Value downBits = bitcast(down, getI32Type());
  // They are neighbours or equal, and of two zeros the upper is the nearest's.
  Value odd = choose(create<arith::TruncIOp>(getI1Type(), downBits), down, up);
  return narrow(odd, getBF16Type());
}

Value Substitutes::extremum(Operation *op, Values operands) {
  Type type = operands.front().getType();
  bool ftz = op->hasAttr("ftz");
  for (Value &operand : operands) {
    if (type.isF32())
      continue;
    if (ftz) {
      Value bits = bitcast(operand, getI16Type());
      Value isTiny = test(arith::CmpIPredicate::eq,
                          with<arith::AndIOp>(bits, type.isF16() ? 0x7c00 : 0x7f80), 0);
      operand = bitcast(choose(isTiny, with<arith::AndIOp>(bits, halfSign), bits), type);
    }
    operand = widen(operand);
  }
  Value a = operands[0], b = operands[1];
  Value result = llvm::isa<thread::MinOp>(op) ? create<thread::MinOp>(a, b, ftz, false).getResult()
                                              : create<thread::MaxOp>(a, b, ftz, false);
  if (op->hasAttr("nan"))
    result = choose(create<thread::CompareOp>(thread::Comparison::Nan, a, b, false),
                    bitcast(number(INT32_MAX), getF32Type()), result);
  return type.isF32() ? result : narrow(result, type, /*towardZero=*/true);
}

std::optional<Substitutes::Values> Substitutes::convert(thread::ConvertOp op) {
  Type to = op.getType();
  Value operand = op.getOperand();
  if (holdsBfloats(operand) && to.isF32() && !op.getFtz() && op.getClamp() == Clamp::None) {
    Value wide = widen(operand);
    return Values{choose(isNan(wide), bitcast(number(INT32_MAX), to), wide)};
  }
  bool towardZero = op.getRounding() == Rounding::Zero;
  bool isNew = to.isBF16() || (to.isF16() && (op.getClamp() == Clamp::Relu || op.getFinite()));
  if (architecture >= 80 || !isNew || !operand.getType().isF32() || op.getFtz() ||
      op.getClamp() == Clamp::Saturate || (!towardZero && op.getRounding() != Rounding::Nearest))
    return std::nullopt;
  return Values{clamp(narrow(operand, to, towardZero), op.getClamp(), op.getFinite())};
}

std::optional<Substitutes::Values> Substitutes::forNumbers(Operation *op) {
  using Result = std::optional<Values>;
  if (architecture >= 90 || !op->getNumOperands() || op->getNumResults() != 1)
    return std::nullopt;
  bool isOld = architecture < 80, isBfloat = holdsBfloats(op->getOperand(0));
  Type type = op->getResult(0).getType();
  auto each = [&](function_ref<Value(Values)> compute) -> Result {
    return Values{eachHalf(op->getOperands(), compute)};
  };
  return llvm::TypeSwitch<Operation *, Result>(op)
      .Case<thread::AddOp, thread::MulOp, thread::FmaOp>([&](auto rounded) -> Result {
        Clamp limits = rounded.getClamp();
        // sm_80 has only the fused operation on bf16.
        if (isBfloat && (isOld || !llvm::isa<thread::FmaOp>(op)) && !rounded.getFtz() &&
            limits != Clamp::Saturate)
          return each([&](Values halves) { return clamp(roundedOnce(op, halves), limits); });
        if (!isOld || isBfloat || limits != Clamp::Relu)
          return std::nullopt;
        auto plain = cast<decltype(rounded)>(clone(*op));
        plain.setClamp(Clamp::None);
        return Values{
            eachHalf(plain.getResult(), [&](Values half) { return clamp(half[0], limits); })};
      })
      .Case<thread::MinOp, thread::MaxOp>([&](auto chosen) -> Result {
        if (!isOld || type.isF64() || (type.isF32() && !chosen.getNan()))
          return std::nullopt;
        return each([&](Values halves) { return extremum(op, halves); });
      })
      .Case<arith::NegFOp, math::AbsFOp>([&](auto) -> Result {
        if (!isOld || !isBfloat)
          return std::nullopt;
        return each([&](Values half) {
          Value bits = bitcast(half[0], getI16Type());
          return bitcast(llvm::isa<math::AbsFOp>(op) ? with<arith::AndIOp>(bits, halfNan)
                                                     : with<arith::XOrIOp>(bits, halfSign),
                         getBF16Type());
        });
      })
      .Case<thread::CompareOp, thread::FloatToIntOp>([&](auto) -> Result {
        if (!isBfloat)
          return std::nullopt;
        Values wide =
            llvm::map_to_vector<6>(op->getOperands(), [&](Value it) { return widen(it); });
        Operation *twin = clone(*op);
        twin->setOperands(wide);
        return Values(twin->getResults());
      })
      .Case([&](arith::TruncFOp) -> Result {
        return isOld && type.isBF16() ? Result(Values{narrow(op->getOperand(0), type)})
                                      : std::nullopt;
      })
      .Case([&](thread::ConvertOp conversion) { return convert(conversion); })
      .Default([](Operation *) { return std::nullopt; });
}
