// The floating-point operations of the thread dialect, on the bits of one element, as Hopper does
// them. dialects/thread/Thread.td says what they mean.
#pragma once

#include "verify/model/Real.h"

#include <array>

namespace resass::model {

inline constexpr std::array formats = {f32, f64, f16, bf16, tf32, e4m3, e5m2};

/// In the order of thread::Clamp and thread::Function.
enum class Clamp : uint8_t { None, Saturate, Relu };
enum class Function : uint8_t { Ex2, Lg2, Rcp, Rsqrt, Sqrt, Tanh, Sin, Cos };

/// An op's types and attributes, in the size of a `Scalar`'s immediate.
struct Mode {
  Format source() const { return formats[sourceIndex]; }
  Format target() const { return formats[targetIndex]; }

  uint8_t sourceIndex = 0, targetIndex = 0;
  /// Of the integer in a conversion.
  uint8_t width = 0;
  Rounding rounding = Rounding::Nearest;
  Clamp clamp = Clamp::None;
  Function function = Function::Ex2;
  /// The relations for which a comparison holds, as in thread::Comparison.
  uint8_t relations = 0;
  bool ftz : 1 = false;
  bool nanWins : 1 = false;
  bool isFinite : 1 = false;
  bool isSigned : 1 = false;
  bool isPair : 1 = false;
  uint8_t unused : 3 = 0;
};

uint64_t sum(Mode mode, uint64_t a, uint64_t b);
uint64_t product(Mode mode, uint64_t a, uint64_t b);
uint64_t fused(Mode mode, uint64_t a, uint64_t b, uint64_t c);
uint64_t minimum(Mode mode, uint64_t a, uint64_t b);
uint64_t maximum(Mode mode, uint64_t a, uint64_t b);
uint64_t compare(Mode mode, uint64_t a, uint64_t b);
uint64_t needsLongDivision(Mode mode, uint64_t dividend, uint64_t divisor);

uint64_t convert(Mode mode, uint64_t a);
uint64_t roundToIntegral(Mode mode, uint64_t a);
uint64_t intToFloat(Mode mode, uint64_t a);
uint64_t floatToInt(Mode mode, uint64_t a);

/// The exact function, rounded. The hardware's differs within the bounds in docs/design/models.md.
uint64_t approximate(Mode mode, uint64_t a);

} // namespace resass::model
