// The arithmetic of Hopper's tensor cores, apart from where the elements lie. See
// docs/design/models.md.
#pragma once

#include <cstdint>
#include <optional>

namespace resass::model {

enum class Element : uint8_t { F16, BF16, TF32, E4M3, E5M2, F32, F64, S8, U8, S4, U4, B1, S32 };

/// The bits that an element takes in a register or in memory: 32 for TF32.
unsigned bitsOf(Element element);

/// The product of one instruction. Its `k` matters, because each instruction rounds once.
struct Product {
  unsigned m = 0, n = 0, k = 0;
  Element a = Element::F16, b = Element::F16;
  /// F32, F16, S32 or F64.
  Element sum = Element::F32;
  bool negatesA = false, negatesB = false;
  /// For S32: clamp instead of wrapping.
  bool saturates = false;
  /// If A is sparse: which lanes of each four hold its metadata. `k` counts the zeros too.
  std::optional<unsigned> selector;
};

/// An element that a sparse matrix omits. Unlike a zero, it makes no NaN of an infinity.
inline constexpr uint64_t omitted = uint64_t{1} << 63;

/// sums[i * n + j] += the dot product of a[i * k ...] and b[j * k ...]. All three hold the bits of
/// one element in each entry, zero-extended. `n` is a multiple of 8. To drop the addend, pass
/// zeros.
void multiplyAdd(const Product &product, const uint64_t *a, const uint64_t *b, uint64_t *sums);

} // namespace resass::model
