#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace resass::diff {

/// No instruction, block, loop or value.
inline constexpr uint32_t none = UINT32_MAX;

/// A one-to-one relation between some things of side A and some of side B.
struct Pairing {
  Pairing() = default;
  Pairing(size_t sizeA, size_t sizeB) : inB(sizeA, none), inA(sizeB, none) {}

  bool areFree(uint32_t a, uint32_t b) const { return inB[a] == none && inA[b] == none; }
  void add(uint32_t a, uint32_t b) {
    inB[a] = b;
    inA[b] = a;
  }

  /// The most things of A whose partners are in the same order as they are.
  std::vector<uint32_t> longestInOrder() const;

  /// The partner of each thing of A, and of each of B.
  std::vector<uint32_t> inB, inA;
};

/// Something that may be paired with one of the other side that has the same key.
struct Keyed {
  uint64_t key;
  bool isB;
  uint32_t index;

  auto operator<=>(const Keyed &) const = default;
};

/// The pairs whose key occurs once on each side. Sorts `items`.
std::vector<std::pair<uint32_t, uint32_t>> uniquePairs(std::span<Keyed> items);

} // namespace resass::diff
