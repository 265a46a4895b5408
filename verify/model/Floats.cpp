// Binds the floating-point ops to their arithmetic.

#include "dialects/thread/Thread.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"
#include "verify/model/Arithmetic.h"
#include "verify/model/Lookup.h"
#include "llvm/ADT/TypeSwitch.h"

#include <bit>
#include <cmath>

using namespace mlir;

namespace resass::model {
namespace {

/// The position in `formats`. An i32 stands for TF32.
std::optional<uint8_t> findFormat(Type type) {
  type = getElementTypeOrSelf(type);
  const bool matches[] = {type.isF32(),
                          type.isF64(),
                          type.isF16(),
                          type.isBF16(),
                          type.isInteger(32),
                          llvm::isa<Float8E4M3FNType>(type),
                          llvm::isa<Float8E5M2Type>(type)};
  const bool *found = llvm::find(matches, true);
  return found == std::end(matches) ? std::nullopt : std::optional<uint8_t>(found - matches);
}

/// The ops spell a shared attribute alike.
template <typename Op>
Mode modeOf(Op op) {
  Mode mode;
  Type source = op->getOperand(0).getType(), target = op->getResult(0).getType();
  mode.sourceIndex = findFormat(source).value_or(0);
  mode.targetIndex = findFormat(target).value_or(0);
  mode.isPair = llvm::isa<VectorType>(source);
  if (Type integer = source.isInteger() ? source : target; integer.isInteger())
    mode.width = integer.getIntOrFloatBitWidth();
  if constexpr (requires { op.getFtz(); })
    mode.ftz = op.getFtz();
  if constexpr (requires { op.getRounding(); })
    mode.rounding = static_cast<Rounding>(op.getRounding());
  if constexpr (requires { op.getClamp(); })
    mode.clamp = static_cast<Clamp>(op.getClamp());
  if constexpr (requires { op.getFunction(); })
    mode.function = static_cast<Function>(op.getFunction());
  if constexpr (requires { op.getComparison(); })
    mode.relations = static_cast<uint8_t>(op.getComparison());
  if constexpr (requires { op.getNan(); })
    mode.nanWins = op.getNan();
  if constexpr (requires { op.getFinite(); })
    mode.isFinite = op.getFinite();
  if constexpr (requires { op.getIsSigned(); })
    mode.isSigned = op.getIsSigned();
  return mode;
}

template <auto compute>
uint64_t applyTo(Mode mode, uint64_t a, uint64_t b, uint64_t c) {
  if constexpr (std::is_invocable_v<decltype(compute), Mode, uint64_t>)
    return compute(mode, a);
  else if constexpr (std::is_invocable_v<decltype(compute), Mode, uint64_t, uint64_t>)
    return compute(mode, a, b);
  else
    return compute(mode, a, b, c);
}

template <auto compute>
void elementwise(Lanes &result, const Lanes &a, const Lanes &b, const Lanes &c,
                 uint64_t immediate) {
  auto mode = std::bit_cast<Mode>(immediate);
  for (unsigned i = 0; i < warpSize; ++i)
    result[i] = !mode.isPair ? applyTo<compute>(mode, a[i], b[i], c[i])
                             : applyTo<compute>(mode, a[i] & 0xffff, b[i] & 0xffff, c[i] & 0xffff) |
                                   applyTo<compute>(mode, a[i] >> 16, b[i] >> 16, c[i] >> 16) << 16;
}

/// The host's F32 arithmetic, rounded to nearest, is the GPU's wherever all numbers are zero or
/// well inside the normal range. That is nearly everywhere, and much faster.
template <auto compute, auto host>
void preferringHost(Lanes &result, const Lanes &a, const Lanes &b, const Lanes &c,
                    uint64_t immediate) {
  auto mode = std::bit_cast<Mode>(immediate);
  auto real = [&](uint64_t bits) {
    return std::bit_cast<float, uint32_t>(mode.ftz ? f32.flush(bits) : bits);
  };
  for (unsigned i = 0; i < warpSize; ++i) {
    auto bits = std::bit_cast<uint32_t>(host(real(a[i]), real(b[i]), real(c[i])));
    uint64_t magnitude = f32.magnitude(bits);
    bool isPlain = !magnitude || (magnitude > f32.leastNormal() && magnitude <= f32.infinity());
    result[i] = isPlain ? bits : applyTo<compute>(mode, a[i], b[i], c[i]);
  }
}

template <auto compute, typename Op>
Scalar bind(Op op) {
  return {elementwise<compute>, std::bit_cast<uint64_t>(modeOf(op))};
}

template <auto compute, auto host, typename Op>
Scalar bindWithHost(Op op) {
  Mode mode = modeOf(op);
  if (mode.source() != f32 || mode.rounding != Rounding::Nearest || mode.clamp != Clamp::None)
    return bind<compute>(op);
  return {preferringHost<compute, host>, std::bit_cast<uint64_t>(mode)};
}

float hostSum(float a, float b, float) { return a + b; }
float hostProduct(float a, float b, float) { return a * b; }
float hostFused(float a, float b, float c) { return std::fma(a, b, c); }

} // namespace

std::optional<Scalar> findFloatScalar(Operation *op) {
  auto isKnown = [](Type type) { return type.isInteger() || findFormat(type); };
  if (!llvm::all_of(op->getOperandTypes(), isKnown) || !llvm::all_of(op->getResultTypes(), isKnown))
    return std::nullopt;
  return llvm::TypeSwitch<Operation *, std::optional<Scalar>>(op)
      .Case([](thread::AddOp op) { return bindWithHost<sum, hostSum>(op); })
      .Case([](thread::MulOp op) { return bindWithHost<product, hostProduct>(op); })
      .Case([](thread::FmaOp op) { return bindWithHost<fused, hostFused>(op); })
      .Case([](thread::MinOp op) { return bind<minimum>(op); })
      .Case([](thread::MaxOp op) { return bind<maximum>(op); })
      .Case([](thread::ApproxOp op) { return bind<approximate>(op); })
      .Case([](thread::RoundOp op) { return bind<roundToIntegral>(op); })
      .Case([](thread::CompareOp op) { return bind<compare>(op); })
      .Case([](thread::DivisionCheckOp op) { return bind<needsLongDivision>(op); })
      .Case<thread::ConvertOp, arith::TruncFOp, arith::ExtFOp>(
          [](auto op) { return bind<convert>(op); })
      .Case([](thread::IntToFloatOp op) { return bind<intToFloat>(op); })
      .Case([](thread::FloatToIntOp op) { return bind<floatToInt>(op); })
      .Default([](Operation *) { return std::nullopt; });
}

} // namespace resass::model
