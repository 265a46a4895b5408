// Binary floating point in any of the GPU's formats: exact operations, then one rounding.
#pragma once

#include <cstdint>

namespace resass::model {

struct Format {
  unsigned exponentBits, fractionBits;
  /// E4M3 spends its top exponent on numbers, except for one NaN.
  bool hasInfinity = true;

  constexpr unsigned width() const { return 1 + exponentBits + fractionBits; }
  constexpr int bias() const { return (1 << (exponentBits - 1)) - 1; }
  constexpr uint64_t sign() const { return uint64_t{1} << (width() - 1); }
  constexpr uint64_t leastNormal() const { return uint64_t{1} << fractionBits; }
  constexpr uint64_t one() const { return bias() * leastNormal(); }
  /// The NaN that the GPU gives in every format but F64.
  constexpr uint64_t nan() const { return sign() - 1; }
  constexpr uint64_t infinity() const { return hasInfinity ? sign() - leastNormal() : nan(); }
  constexpr uint64_t largest() const { return infinity() - 1; }

  constexpr uint64_t magnitude(uint64_t bits) const { return bits & (sign() - 1); }
  constexpr bool isNan(uint64_t bits) const { return magnitude(bits) >= infinity() + hasInfinity; }
  constexpr uint64_t flush(uint64_t bits) const {
    return magnitude(bits) < leastNormal() ? bits & sign() : bits;
  }
  constexpr bool operator==(const Format &) const = default;
};

inline constexpr Format e4m3{4, 3, false}, e5m2{5, 2}, f16{5, 10}, bf16{8, 7}, tf32{8, 10},
    f32{8, 23}, f64{11, 52};

/// In the order of thread::Rounding.
enum class Rounding : uint8_t { Nearest, Down, Up, Zero, Away };

/// A number as `significand` times 2 to the `exponent`. A sum of terms far apart keeps only a
/// sticky bit of the lesser, far below where any format rounds.
struct Real {
  using Wide = unsigned __int128;
  enum Class : uint8_t { Finite, Infinite, Nan };

  static Real unpack(Format format, uint64_t bits);
  uint64_t pack(Format format, Rounding rounding = Rounding::Nearest) const;

  bool isZero() const { return kind == Finite && !significand; }
  /// The exponent of the leading one.
  int scale() const;
  /// The magnitude as a rounded multiple of 2 to the `unit`, which must be below 2 to the 127.
  Wide multiplesOf(int unit, Rounding rounding) const;

  Class kind = Finite;
  bool isNegative = false;
  int exponent = 0;
  Wide significand = 0;
};

/// Of two unpacked numbers.
Real multiply(const Real &a, const Real &b);
/// `rounding` decides only the sign of an exact zero.
Real add(Real a, Real b, Rounding rounding);

} // namespace resass::model
