#include "verify/cases/Array.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>

namespace resass::cases {
namespace {

constexpr auto typeNames = std::to_array<std::string_view>(
    {"i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f16", "bf16", "f32", "f64"});

/// A float of 16 bits.
template <int FractionBits>
struct ShortFloat {
  static constexpr int bias = (1 << (14 - FractionBits)) - 1;
  static constexpr uint64_t one = 1 << FractionBits, infinity = 0x8000 - one;

  static uint64_t bitsOf(double value) {
    auto wide = std::bit_cast<uint64_t>(value);
    uint64_t sign = wide >> 63 << 15;
    if (std::isnan(value))
      return sign | infinity | one / 2;
    int exponent = int(wide >> 52 & 0x7ff) - 1023 + bias;
    int dropped = 52 - FractionBits + std::max(0, 1 - exponent);
    if (dropped > 53)
      return sign;
    uint64_t significand = (wide & ((1ULL << 52) - 1)) | 1ULL << 52;
    uint64_t rounding = (1ULL << (dropped - 1)) - 1 + (significand >> dropped & 1);
    // The leading one, and a carry out of the fraction, each add one to the exponent.
    uint64_t magnitude = std::max(0, exponent - 1) * one + ((significand + rounding) >> dropped);
    return sign | std::min(magnitude, infinity);
  }

  static double valueOf(uint64_t bits) {
    uint64_t magnitude = bits & 0x7fff, fraction = bits % one;
    int exponent = magnitude / one;
    double value = magnitude > infinity ? NAN
                   : magnitude == infinity
                       ? INFINITY
                       : std::ldexp(exponent ? one + fraction : fraction,
                                    std::max(exponent, 1) - bias - FractionBits);
    return bits & 0x8000 ? -value : value;
  }
};

int64_t signExtended(ElementType type, uint64_t bits) {
  unsigned unused = 64 - 8 * elementBytes(type);
  return int64_t(bits << unused) >> unused;
}

} // namespace

unsigned elementBytes(ElementType type) {
  constexpr auto sizes = std::to_array<uint8_t>({1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8});
  return sizes[static_cast<size_t>(type)];
}

bool isSignedInteger(ElementType type) { return typeName(type).front() == 'i'; }

std::string_view typeName(ElementType type) { return typeNames[static_cast<size_t>(type)]; }

std::optional<ElementType> typeNamed(std::string_view name) {
  const auto *found = std::ranges::find(typeNames, name);
  if (found == typeNames.end())
    return std::nullopt;
  return static_cast<ElementType>(found - typeNames.begin());
}

uint64_t floatBits(ElementType type, double value) {
  switch (type) {
  case ElementType::F16:
    return ShortFloat<10>::bitsOf(value);
  case ElementType::BF16:
    return ShortFloat<7>::bitsOf(value);
  case ElementType::F32:
    return std::bit_cast<uint32_t>(static_cast<float>(value));
  default:
    return std::bit_cast<uint64_t>(value);
  }
}

double elementValue(ElementType type, uint64_t bits) {
  switch (type) {
  case ElementType::F16:
    return ShortFloat<10>::valueOf(bits);
  case ElementType::BF16:
    return ShortFloat<7>::valueOf(bits);
  case ElementType::F32:
    return std::bit_cast<float>(static_cast<uint32_t>(bits));
  case ElementType::F64:
    return std::bit_cast<double>(bits);
  default:
    return isSignedInteger(type) ? double(signExtended(type, bits)) : double(bits);
  }
}

std::string elementText(ElementType type, uint64_t bits) {
  if (!isFloat(type))
    return isSignedInteger(type) ? std::to_string(signExtended(type, bits)) : std::to_string(bits);
  int bytes = elementBytes(type), digits = 2 * bytes + 1;
  std::array<char, 64> text{};
  std::snprintf(text.data(), text.size(), "%.*g (0x%0*llx)", digits, elementValue(type, bits),
                2 * bytes, static_cast<unsigned long long>(bits));
  return text.data();
}

uint64_t arrayBytes(ElementType type, const Shape &shape) {
  uint64_t bytes = elementBytes(type);
  for (uint64_t size : shape)
    if (__builtin_mul_overflow(bytes, size, &bytes) || bytes > maxArrayBytes)
      throw InputError("the array exceeds the limit of 16 GiB");
  return bytes;
}

std::string listText(const Shape &numbers) {
  std::string text;
  for (uint64_t number : numbers)
    text += (text.empty() ? "" : ", ") + std::to_string(number);
  return text;
}

} // namespace resass::cases
