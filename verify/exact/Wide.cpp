// Arithmetic has float64's precision but keeps float32's range, because kernels count on a mask's
// value overflowing and on a weight vanishing. An op that cares for its operands' bits, or rounds
// on purpose, runs as it does on the GPU.

#include "verify/exact/Wide.h"

#include "dialects/support/Witness.h"
#include "dialects/thread/Thread.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "support/Error.h"
#include "verify/model/Scalar.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>
#include <numbers>

using namespace resass;
using namespace resass::exact;
namespace arith = mlir::arith;
using cases::ElementType;

std::optional<ElementType> exact::floatTypeOf(mlir::Type type) {
  return type.isF16()    ? std::optional(ElementType::F16)
         : type.isBF16() ? std::optional(ElementType::BF16)
         : type.isF32()  ? std::optional(ElementType::F32)
         : type.isF64()  ? std::optional(ElementType::F64)
                         : std::nullopt;
}

ElementType exact::elementTypeOf(mlir::Type type) {
  if (std::optional<ElementType> real = floatTypeOf(type))
    return *real;
  for (ElementType integer :
       {ElementType::I8, ElementType::I16, ElementType::I32, ElementType::I64})
    if (type.isInteger(8 * cases::elementBytes(integer)))
      return integer;
  throw Decline("no-reference", "A tensor's elements are neither floats nor whole bytes.");
}

template <typename Function>
static WideScalar onReals(Function function) {
  return [function](Lanes &result, const Lanes &a, const Lanes &b, const Lanes &c) {
    for (size_t i = 0; i < result.size(); ++i) {
      double value = function(real(a[i]), real(b[i]), real(c[i]));
      auto narrow = static_cast<float>(value);
      result[i] = laneOf(std::isnormal(narrow) ? value : narrow);
    }
  };
}

/// Whether the op leaves a whole number in a float's low bits, as adding 1.5 * 2^23 does.
static bool roundsByAdding(mlir::Operation *op) {
  return llvm::any_of(op->getOperands().take_back(2), [](mlir::Value operand) {
    llvm::APFloat constant(0.0);
    if (!mlir::matchPattern(operand, mlir::m_ConstantFloat(&constant)))
      return false;
    double size = std::abs(constant.convertToDouble());
    return size >= 0x1p23 && size < 0x1p24;
  });
}

template <typename Op>
static bool isPlain(Op op) {
  return op.getRounding() == thread::Rounding::Nearest && op.getClamp() == thread::Clamp::None &&
         !roundsByAdding(op);
}

static double approximated(thread::Function function, double x) {
  switch (function) {
  case thread::Function::Ex2:
    return std::exp2(x);
  case thread::Function::Lg2:
    return std::log2(x);
  case thread::Function::Rcp:
    return 1 / x;
  case thread::Function::Rsqrt:
    return 1 / std::sqrt(x);
  case thread::Function::Sqrt:
    return std::sqrt(x);
  case thread::Function::Tanh:
    return std::tanh(x);
  case thread::Function::Sin:
    return std::sin(2 * std::numbers::pi * x);
  case thread::Function::Cos:
    return std::cos(2 * std::numbers::pi * x);
  }
  return NAN;
}

static WideScalar findWide(mlir::Operation *op) {
  auto same = onReals([](double a, double, double) { return a; });
  auto unless = [](bool isOwn, const WideScalar &wide) { return isOwn ? WideScalar() : wide; };
  return llvm::TypeSwitch<mlir::Operation *, WideScalar>(op)
      .Case([&](thread::AddOp op) {
        return unless(!isPlain(op), onReals([](double a, double b, double) { return a + b; }));
      })
      .Case([&](thread::MulOp op) {
        return unless(!isPlain(op), onReals([](double a, double b, double) { return a * b; }));
      })
      // Not fused, so that x c - m c is zero where x is m, however large.
      .Case([&](thread::FmaOp op) {
        return unless(!isPlain(op),
                      onReals([](double a, double b, double c) { return a * b + c; }));
      })
      .Case<thread::MinOp, thread::MaxOp>([](auto op) {
        return onReals([isMax = llvm::isa<thread::MaxOp>(op.getOperation()),
                        nanWins = op.getNan()](double a, double b, double) {
          return nanWins && std::isunordered(a, b) ? a + b
                 : isMax                           ? std::fmax(a, b)
                                                   : std::fmin(a, b);
        });
      })
      .Case([](thread::ApproxOp op) {
        return onReals([function = op.getFunction()](double a, double, double) {
          return approximated(function, a);
        });
      })
      .Case([](arith::NegFOp) { return onReals([](double a, double, double) { return -a; }); })
      .Case([](mlir::math::AbsFOp) {
        return onReals([](double a, double, double) { return std::abs(a); });
      })
      .Case<arith::TruncFOp, arith::ExtFOp>([&](auto) { return same; })
      .Case([&](thread::ConvertOp op) {
        return unless(op.getClamp() != thread::Clamp::None || op.getFinite(), same);
      })
      .Case([](arith::SelectOp) {
        return [](Lanes &result, const Lanes &a, const Lanes &b, const Lanes &c) {
          for (size_t i = 0; i < result.size(); ++i)
            result[i] = a[i] ? b[i] : c[i];
        };
      })
      .Default([](mlir::Operation *) { return nullptr; });
}

WideScalar exact::widen(mlir::Operation *op, unsigned result) {
  std::optional<ElementType> target = floatTypeOf(op->getResult(result).getType());
  std::array<std::optional<ElementType>, 3> sources;
  for (auto [source, type] : llvm::zip(sources, op->getOperandTypes()))
    source = floatTypeOf(type);
  if (target && target != ElementType::F64)
    if (WideScalar wide = findWide(op))
      return wide;

  std::optional<model::Scalar> scalar = model::findScalar(op, result);
  if (!scalar)
    throw Decline("no-reference",
                  "resass can't compute " + op->getName().getStringRef().str() + " in float64.",
                  firstWitness(op->getLoc()));
  if (!target && !sources[0])
    return *scalar;
  return [=](Lanes &lanes, const Lanes &a, const Lanes &b, const Lanes &c) {
    std::array operands{a, b, c};
    for (auto [operand, source] : llvm::zip(operands, sources))
      for (size_t i = 0; source && i < operand.size(); ++i)
        operand[i] = cases::floatBits(*source, real(operand[i]));
    (*scalar)(lanes, operands[0], operands[1], operands[2]);
    for (size_t i = 0; target && i < lanes.size(); ++i)
      lanes[i] = laneOf(cases::elementValue(*target, lanes[i]));
  };
}
