// Where a `thread.group_product` finds a factor in shared memory.

#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace resass::thread {

/// The factor consists of lines that are as long as the swizzle, in groups of eight. A line runs
/// along the depth, unless the factor is transposed.
struct Descriptor {
  static constexpr uint32_t chunk = 16, groupLines = 8;

  Descriptor(uint64_t bits, bool isTransposed)
      : start((bits & 0x3fff) * chunk), leadingStride((bits >> 16 & 0x3fff) * chunk),
        groupStride((bits >> 32 & 0x3fff) * chunk),
        swizzleBytes(std::array{0, 128, 64, 32}[bits >> 62]), hasBaseOffset(bits >> 49 & 7),
        isTransposed(isTransposed) {}

  uint32_t addressOf(uint32_t line, uint32_t byte) const {
    uint32_t lineBytes = std::max(swizzleBytes, chunk);
    // Without a swizzle, transposing also swaps the two strides.
    bool swaps = isTransposed && !swizzleBytes;
    uint32_t plain = start + line / groupLines * (swaps ? leadingStride : groupStride) +
                     line % groupLines * lineBytes +
                     byte / lineBytes * (swaps ? groupStride : leadingStride) + byte % lineBytes;
    return plain ^ (plain >> 3 & (lineBytes - chunk));
  }

  uint32_t start, leadingStride, groupStride, swizzleBytes;
  bool hasBaseOffset, isTransposed;
};

} // namespace resass::thread
