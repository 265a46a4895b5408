#include "verify/model/Real.h"

#include <algorithm>
#include <bit>

namespace resass::model {

static int lengthOf(Real::Wide value) {
  return value >> 64 ? 64 + std::bit_width<uint64_t>(value >> 64) : std::bit_width<uint64_t>(value);
}

Real Real::unpack(Format format, uint64_t bits) {
  bool isNegative = bits & format.sign();
  uint64_t magnitude = format.magnitude(bits);
  if (magnitude >= format.infinity())
    return {format.isNan(bits) ? Nan : Infinite, isNegative};
  uint64_t field = std::max<uint64_t>(magnitude >> format.fractionBits, 1);
  return {Finite, isNegative, static_cast<int>(field - format.bias() - format.fractionBits),
          magnitude - (field - 1) * format.leastNormal()};
}

int Real::scale() const { return exponent + lengthOf(significand) - 1; }

static bool roundsOutward(Rounding rounding, bool isNegative) {
  return rounding == (isNegative ? Rounding::Down : Rounding::Up);
}

Real::Wide Real::multiplesOf(int unit, Rounding rounding) const {
  if (unit <= exponent || !significand)
    return significand ? significand << (exponent - unit) : 0;
  int dropped = unit - exponent;
  if (dropped > 127)
    return roundsOutward(rounding, isNegative);
  Wide kept = significand >> dropped, rest = significand - (kept << dropped);
  Wide half = Wide{1} << (dropped - 1);
  if (rounding == Rounding::Nearest)
    return kept + (rest + (kept & 1) > half);
  return kept +
         (rounding == Rounding::Away ? rest >= half : rest && roundsOutward(rounding, isNegative));
}

uint64_t Real::pack(Format format, Rounding rounding) const {
  if (kind == Nan)
    return format.nan();
  uint64_t sign = isNegative ? format.sign() : 0;
  if (kind == Infinite || !significand)
    return sign | (kind == Infinite ? format.infinity() : 0);
  int field = std::max(scale() + format.bias(), 1);
  // The leading one, and a carry out of the fraction, add to the exponent's field.
  Wide magnitude =
      Wide(field - 1) * format.leastNormal() +
      multiplesOf(field - format.bias() - static_cast<int>(format.fractionBits), rounding);
  if (magnitude <= format.largest())
    return sign | magnitude;
  bool overflows = rounding == Rounding::Nearest || rounding == Rounding::Away ||
                   roundsOutward(rounding, isNegative);
  return sign | (overflows ? format.infinity() : format.largest());
}

Real multiply(const Real &a, const Real &b) {
  Real::Class kind = std::max(a.kind, b.kind);
  if (kind == Real::Infinite && (a.isZero() || b.isZero()))
    kind = Real::Nan;
  return {kind, a.isNegative != b.isNegative, a.exponent + b.exponent,
          a.significand * b.significand};
}

Real add(Real a, Real b, Rounding rounding) {
  if (a.kind != Real::Finite || b.kind != Real::Finite)
    return a.kind == b.kind && a.isNegative != b.isNegative ? Real{Real::Nan}
           : a.kind > b.kind                                ? a
                                                            : b;
  if (!a.significand || (b.significand && b.scale() > a.scale()))
    std::swap(a, b);
  // The greater term's leading one goes to bit 124, which leaves 19 bits below a product of F64s.
  int unit = a.scale() - 124;
  Real::Wide greater = a.multiplesOf(unit, Rounding::Zero),
             lesser = b.multiplesOf(unit, Rounding::Zero);
  lesser |= lesser != b.multiplesOf(unit, b.isNegative ? Rounding::Down : Rounding::Up);
  if (a.isNegative == b.isNegative)
    return {Real::Finite, a.isNegative, unit, greater + lesser};
  if (greater == lesser)
    return {Real::Finite, rounding == Rounding::Down};
  return {Real::Finite, greater > lesser ? a.isNegative : b.isNegative, unit,
          std::max(greater, lesser) - std::min(greater, lesser)};
}

} // namespace resass::model
