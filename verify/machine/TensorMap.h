// What the machine keeps in the 128 bytes of a tensor map. The GPU's own layout isn't public, and
// a kernel only passes on their address.
#pragma once

#include <array>
#include <cstdint>

namespace resass::machine {

struct TensorMap {
  static constexpr unsigned bytes = 128, alignment = 64, maxRank = 5;
  static constexpr uint64_t validMark = 0x70616d726f736e65;

  uint64_t mark = validMark;
  uint64_t address = 0;
  /// In elements, and in bytes. Axis 0 is contiguous.
  std::array<uint64_t, maxRank> dims{}, strides{};
  std::array<uint16_t, maxRank> box{};
  uint8_t rank = 0, elementBytes = 0, swizzleBytes = 0;
};
static_assert(sizeof(TensorMap) <= TensorMap::bytes);

/// Where a byte lies in shared memory: the low bits of the number of its 128-byte line flip the
/// number of its 16-byte chunk. Copies and products agree on this.
inline uint32_t swizzled(uint32_t address, uint32_t swizzleBytes) {
  return swizzleBytes ? address ^ (address >> 3 & (swizzleBytes - 16)) : address;
}

} // namespace resass::machine
