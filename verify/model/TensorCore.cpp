// A tensor core adds all products of one instruction, and the addend, in fixed point. The unit is
// a fixed number of bits below the greatest exponent among the terms, where a product's exponent is
// the sum of its factors' and a zero has none. Each term is cut toward zero to a multiple of that
// unit, and the exact sum is then cut to F32 or rounded to F16.

#include "verify/model/TensorCore.h"

#include "verify/model/Arithmetic.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

namespace resass::model {
namespace {

/// Columns are summed several at a time, in the compiler's portable vectors.
constexpr unsigned columnsAtOnce = 8;
using Ints = int32_t __attribute__((vector_size(4 * columnsAtOnce)));
using Floats = float __attribute__((vector_size(4 * columnsAtOnce)));

/// The exponents of what is no ordinary number. They stay apart from the others in a sum of two.
constexpr int32_t zeroExponent = -2000, omittedExponent = -20000;
constexpr int32_t infinityExponent = 8000, nanExponent = 8001;

Format formatOf(Element element) {
  constexpr Format byElement[] = {f16, bf16, tf32, e4m3, e5m2, f32, f64};
  return byElement[static_cast<int>(element)];
}

/// A number as `significand` times 2 to the `exponent`. Subnormals aren't normalized.
struct Factor {
  float significand;
  int32_t exponent;
};

[[gnu::always_inline]] inline Factor split(Format format, uint64_t bits, bool negates) {
  if (bits == omitted)
    return {0, omittedExponent};
  if (format == tf32)
    bits >>= f32.width() - tf32.width();
  auto magnitude = static_cast<uint32_t>(format.magnitude(bits));
  int32_t field = std::max(magnitude >> format.fractionBits, 1U);
  Factor factor = {static_cast<float>(magnitude - ((field - 1) << format.fractionBits)) *
                       std::bit_cast<float>((127 - format.fractionBits) << 23),
                   magnitude ? field - format.bias() : zeroExponent};
  if (magnitude >= format.infinity())
    factor = {1, format.isNan(bits) ? nanExponent : infinityExponent};
  factor.significand = std::bit_cast<float>(std::bit_cast<uint32_t>(factor.significand) ^
                                            uint32_t{bool(bits & format.sign()) != negates} << 31);
  return factor;
}

/// The same element of `columnsAtOnce` columns.
struct alignas(32) Factors {
  Floats significand;
  Ints exponent;
};

/// The sums of some columns, before they are rounded.
struct alignas(32) FixedPoint {
  /// Each has half of the terms, so that neither overflows.
  Ints halves[2];
  Ints greatest;
};

#if defined(__x86_64__)
[[gnu::target_clones("avx2", "default")]]
#endif
void sumColumns(const Factor *row, const Factors *columns, unsigned k, const Factors &addend,
                int32_t keptBits, int32_t least, FixedPoint &result) {
  Ints greatest = addend.exponent > least ? addend.exponent : least;
  for (unsigned i = 0; i < k; ++i) {
    Ints exponent = columns[i].exponent + row[i].exponent;
    greatest = exponent > greatest ? exponent : greatest;
  }
  // A term is scaled by a power of two whose exponent field is made here. Both steps are exact.
  Ints offset = keptBits + f32.bias() - greatest;
#define RESASS_ALIGN(significand, exponent)                                                        \
  __builtin_convertvector((significand) * Floats(((exponent) > 0 ? (exponent) : 0) << 23), Ints)
  Ints field = addend.exponent + offset, even = RESASS_ALIGN(addend.significand, field), odd = {};
  for (unsigned i = 0; i < k; i += 2) {
    field = columns[i].exponent + offset + row[i].exponent;
    even += RESASS_ALIGN(columns[i].significand * row[i].significand, field);
    field = columns[i + 1].exponent + offset + row[i + 1].exponent;
    odd += RESASS_ALIGN(columns[i + 1].significand * row[i + 1].significand, field);
  }
#undef RESASS_ALIGN
  result = {{even, odd}, greatest};
}

/// With an infinity or NaN among the terms, the finite ones don't matter.
uint64_t sumSpecials(Format format, const Factor *row, const Factors *columns, unsigned k,
                     unsigned column, const Factors &addend) {
  auto valueOf = [](float significand, int32_t exponent) {
    return exponent == nanExponent        ? NAN
           : exponent == infinityExponent ? significand * INFINITY
                                          : significand;
  };
  float sum = valueOf(addend.significand[column], addend.exponent[column]);
  for (unsigned i = 0; i < k; ++i)
    if (row[i].exponent != omittedExponent)
      sum += valueOf(row[i].significand, row[i].exponent) *
             valueOf(columns[i].significand[column], columns[i].exponent[column]);
  return std::isnan(sum) ? format.nan() : format.infinity() | (sum < 0 ? format.sign() : 0);
}

uint64_t roundSum(Format format, int64_t units, int unit, unsigned keptBits) {
  if (!units)
    return 0;
  // The sum is exact as a double. Cutting off its low bits is all that a normal F32 needs.
  auto bits = std::bit_cast<uint64_t>(static_cast<double>(units));
  int field =
      static_cast<int>(f64.magnitude(bits) >> f64.fractionBits) - f64.bias() + unit + f32.bias();
  uint64_t mask = ~uint64_t{0} << (f32.fractionBits - std::min(keptBits, f32.fractionBits));
  uint64_t sign = units < 0 ? format.sign() : 0;
  if (format == f32 && field > 0 && field < 255)
    return sign | field * f32.leastNormal() | (bits << 12 >> (64 - f32.fractionBits) & mask);
  if (format == f32 && field >= 255)
    return sign | f32.infinity();
  Real exact = {Real::Finite, units < 0, unit, static_cast<uint64_t>(std::abs(units))};
  bits = format == f32 ? exact.pack(f32, Rounding::Zero) & mask : exact.pack(format);
  return format.magnitude(bits) ? bits : 0;
}

/// The format is a constant here so that splitting and rounding are compiled for it.
template <const Format &sumFormat>
void addFloats(const Product &product, const uint64_t *a, const uint64_t *b, uint64_t *sums) {
  unsigned k = product.k, keptBits = bitsOf(product.a) == 8 ? 13 : 25;
  // The unit can't go far below the sums' subnormals.
  int32_t least = -6 - sumFormat.bias();
  Format formatA = formatOf(product.a), formatB = formatOf(product.b);
  thread_local std::vector<Factor> rows;
  thread_local std::vector<Factors> storage;
  rows.resize(product.m * k), storage.resize(k);
  Factors *columns = storage.data();
  for (unsigned i = 0; i < product.m * k; ++i)
    rows[i] = split(formatA, a[i], product.negatesA);
  auto put = [](Factors &factors, unsigned column, Factor factor) {
    factors.significand[column] = factor.significand, factors.exponent[column] = factor.exponent;
  };
  for (unsigned first = 0; first < product.n; first += columnsAtOnce) {
    for (unsigned column = 0; column < columnsAtOnce; ++column)
      for (unsigned i = 0; i < k; ++i)
        put(columns[i], column, split(formatB, b[(first + column) * k + i], product.negatesB));
    for (unsigned i = 0; i < product.m; ++i) {
      uint64_t *target = sums + i * product.n + first;
      const Factor *row = &rows[i * k];
      Factors addend;
      for (unsigned column = 0; column < columnsAtOnce; ++column)
        put(addend, column, split(sumFormat, target[column], false));
      FixedPoint fixed;
      sumColumns(row, columns, k, addend, keptBits, least, fixed);
      for (unsigned column = 0; column < columnsAtOnce; ++column)
        target[column] =
            fixed.greatest[column] > infinityExponent / 2
                ? sumSpecials(sumFormat, row, columns, k, column, addend)
                : roundSum(sumFormat, int64_t{fixed.halves[0][column]} + fixed.halves[1][column],
                           fixed.greatest[column] - static_cast<int>(keptBits), keptBits);
    }
  }
}

/// A chain of fused multiply-adds.
uint64_t dotDoubles(const Product &product, const uint64_t *a, const uint64_t *b, uint64_t sum) {
  constexpr Mode doubles = {.sourceIndex = 1, .targetIndex = 1};
  for (unsigned i = 0; i < product.k; ++i)
    sum = fused(doubles, a[i] ^ product.negatesA * f64.sign(), b[i] ^ product.negatesB * f64.sign(),
                sum);
  return sum;
}

uint64_t dotIntegers(const Product &product, const uint64_t *a, const uint64_t *b,
                     uint64_t addend) {
  auto signOf = [](Element element) {
    return element == Element::S8 ? 0x80 : element == Element::S4 ? 8 : 0;
  };
  int32_t signA = signOf(product.a), signB = signOf(product.b), dot = 0;
  for (unsigned i = 0; i < product.k; ++i)
    dot += ((static_cast<int32_t>(a[i]) ^ signA) - signA) *
           ((static_cast<int32_t>(b[i]) ^ signB) - signB);
  int64_t sum = int64_t{static_cast<int32_t>(addend)} + dot;
  return static_cast<uint32_t>(product.saturates ? std::clamp<int64_t>(sum, INT32_MIN, INT32_MAX)
                                                 : sum);
}

} // namespace

unsigned bitsOf(Element element) {
  constexpr unsigned byElement[] = {16, 16, 32, 8, 8, 32, 64, 8, 8, 4, 4, 1, 32};
  return byElement[static_cast<int>(element)];
}

void multiplyAdd(const Product &product, const uint64_t *a, const uint64_t *b, uint64_t *sums) {
  if (product.sum == Element::F32)
    return addFloats<f32>(product, a, b, sums);
  if (product.sum == Element::F16)
    return addFloats<f16>(product, a, b, sums);
  auto *dot = product.sum == Element::F64 ? dotDoubles : dotIntegers;
  for (unsigned i = 0; i < product.m; ++i)
    for (unsigned j = 0; j < product.n; ++j, ++sums)
      *sums = dot(product, a + i * product.k, b + j * product.k, *sums);
}

} // namespace resass::model
