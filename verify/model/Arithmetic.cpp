#include "verify/model/Arithmetic.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace resass::model {

constexpr uint64_t quietBit = f64.leastNormal() / 2;
constexpr uint64_t invalidDouble = f64.sign() | f64.infinity() | quietBit;

static uint64_t flushed(Mode mode, uint64_t bits) {
  return mode.ftz ? mode.source().flush(bits) : bits;
}
static Real operand(Mode mode, uint64_t bits) {
  return Real::unpack(mode.source(), flushed(mode, bits));
}

static uint64_t finish(Mode mode, const Real &exact) {
  Format format = mode.target();
  uint64_t bits = exact.pack(format, mode.rounding);
  if (exact.kind == Real::Nan)
    return mode.clamp == Clamp::Saturate ? 0 : format == f64 ? invalidDouble : bits;
  // What counts is whether the result is subnormal when it is rounded to full precision.
  if (mode.ftz && exact.kind == Real::Finite && format.magnitude(bits) <= format.leastNormal()) {
    int unit = -format.bias() - static_cast<int>(format.fractionBits);
    if (exact.multiplesOf(unit, mode.rounding) < 2 * format.leastNormal())
      bits &= format.sign();
  }
  if (mode.isFinite)
    bits = (bits & format.sign()) | std::min(format.magnitude(bits), format.largest());
  if (mode.clamp != Clamp::None && exact.isNegative)
    return 0;
  // What overflows E4M3 becomes its NaN.
  if (format.isNan(bits))
    return format.nan();
  return mode.clamp == Clamp::Saturate ? std::min(bits, format.one()) : bits;
}

/// Only F64 arithmetic passes a NaN on: the first of `operands`.
static uint64_t finish(Mode mode, const Real &exact, std::initializer_list<uint64_t> operands) {
  if (exact.kind == Real::Nan && mode.source() == f64)
    for (uint64_t bits : operands)
      if (f64.isNan(bits))
        return bits | quietBit;
  return finish(mode, exact);
}

uint64_t sum(Mode mode, uint64_t a, uint64_t b) {
  return finish(mode, add(operand(mode, a), operand(mode, b), mode.rounding), {b, a});
}

uint64_t product(Mode mode, uint64_t a, uint64_t b) {
  return finish(mode, multiply(operand(mode, a), operand(mode, b)), {b, a});
}

uint64_t fused(Mode mode, uint64_t a, uint64_t b, uint64_t c) {
  return finish(mode,
                add(multiply(operand(mode, a), operand(mode, b)), operand(mode, c), mode.rounding),
                {b, c, a});
}

/// Rises with the number, from -0 to +0 too.
static int64_t rankOf(Format format, uint64_t bits) {
  return bits & format.sign() ? ~format.magnitude(bits) : bits;
}

static uint64_t extremum(Mode mode, uint64_t a, uint64_t b, bool isMaximum) {
  Format format = mode.source();
  a = flushed(mode, a), b = flushed(mode, b);
  unsigned nans = format.isNan(a) + format.isNan(b);
  if (nans == 2 || (nans && mode.nanWins))
    return format.nan();
  if (nans)
    return format.isNan(a) ? b : a;
  return (rankOf(format, a) > rankOf(format, b)) == isMaximum ? a : b;
}

uint64_t minimum(Mode mode, uint64_t a, uint64_t b) { return extremum(mode, a, b, false); }
uint64_t maximum(Mode mode, uint64_t a, uint64_t b) { return extremum(mode, a, b, true); }

uint64_t compare(Mode mode, uint64_t a, uint64_t b) {
  enum Relation : uint8_t { Less, Equal, Greater, Unordered };
  Format format = mode.source();
  a = flushed(mode, a), b = flushed(mode, b);
  Relation relation = format.isNan(a) || format.isNan(b)      ? Unordered
                      : a == b || !format.magnitude(a | b)    ? Equal
                      : rankOf(format, a) < rankOf(format, b) ? Less
                                                              : Greater;
  return mode.relations >> relation & 1;
}

uint64_t needsLongDivision(Mode, uint64_t dividend, uint64_t divisor) {
  auto exponentOf = [](uint64_t bits) {
    return static_cast<int>(f32.magnitude(bits) >> f32.fractionBits) - f32.bias();
  };
  int a = exponentOf(dividend), b = exponentOf(divisor);
  return a <= -103 || a >= 128 || b <= -126 || b >= 125 || a - b <= -125 || a - b >= 127;
}

uint64_t convert(Mode mode, uint64_t a) {
  Format from = mode.source(), to = mode.target();
  // To and from F64, a NaN keeps its sign and the upper bits of its payload.
  if (from.isNan(a) && (from == f64 || to == f64)) {
    uint64_t payload = a << (64 - from.fractionBits) >> (64 - to.fractionBits);
    return (a & from.sign() ? to.sign() : 0) | to.infinity() | to.leastNormal() / 2 | payload;
  }
  uint64_t bits = finish(mode, operand(mode, a));
  return to == tf32 ? bits << (f32.width() - tf32.width()) : bits;
}

uint64_t roundToIntegral(Mode mode, uint64_t a) {
  Real value = operand(mode, a);
  if (value.exponent < 0)
    value = {value.kind, value.isNegative, 0, value.multiplesOf(0, mode.rounding)};
  return finish(mode, value, {a});
}

uint64_t intToFloat(Mode mode, uint64_t a) {
  bool isNegative = mode.isSigned && a >> (mode.width - 1);
  return finish(mode,
                {Real::Finite, isNegative, 0, isNegative ? (Real::Wide{1} << mode.width) - a : a});
}

uint64_t floatToInt(Mode mode, uint64_t a) {
  Real value = operand(mode, a);
  uint64_t top = uint64_t{1} << (mode.width - 1), all = 2 * top - 1;
  if (value.kind == Real::Nan)
    return mode.width == 64 || mode.source() == f64 ? top : 0;
  uint64_t magnitude = mode.isSigned ? top - !value.isNegative : value.isNegative ? 0 : all;
  if (value.kind == Real::Finite && value.scale() < 64)
    magnitude = std::min<Real::Wide>(magnitude, value.multiplesOf(0, mode.rounding));
  return (value.isNegative ? -magnitude : magnitude) & all;
}

static double evaluate(Function function, double x) {
  switch (function) {
  case Function::Ex2:
    return std::exp2(x);
  case Function::Lg2:
    return std::log2(x);
  case Function::Rcp:
    return 1 / x;
  case Function::Rsqrt:
    return 1 / std::sqrt(x);
  case Function::Sqrt:
    return std::sqrt(x);
  case Function::Tanh:
    return std::tanh(x);
  case Function::Sin:
    return std::sin(2 * std::numbers::pi * std::remainder(x, 1));
  case Function::Cos:
    break;
  }
  return std::cos(2 * std::numbers::pi * std::remainder(x, 1));
}

uint64_t approximate(Mode mode, uint64_t a) {
  // The upper word of an F64 is a format of its own.
  unsigned ignored = mode.source() == f64 ? 32 : 0;
  Format format = ignored ? Format{f64.exponentBits, f64.fractionBits - ignored} : mode.source();
  bool flushes = format != f16 && mode.function != Function::Tanh;
  a = flushes ? format.flush(a >> ignored) : a >> ignored;
  // The host converts the common case faster.
  if (format == f32) {
    auto y = static_cast<float>(evaluate(mode.function, std::bit_cast<float, uint32_t>(a)));
    uint64_t bits = std::isnan(y) ? f32.nan() : std::bit_cast<uint32_t>(y);
    return flushes ? f32.flush(bits) : bits;
  }
  auto x = std::bit_cast<double>(Real::unpack(format, a).pack(f64));
  uint64_t bits =
      Real::unpack(f64, std::bit_cast<uint64_t>(evaluate(mode.function, x))).pack(format);
  return (flushes ? format.flush(bits) : bits) << ignored;
}

} // namespace resass::model
