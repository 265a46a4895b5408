// The size of the original's block.
#pragma once

#include <compare>
#include <string>

namespace resass {

struct BlockShape {
  /// From text such as `128` or `32x4`. Throws InputError unless that is a block of whole warps.
  static BlockShape parse(const std::string &text);

  unsigned threads() const { return x * y; }
  /// Whether it can exist, and is made of whole warps.
  bool isWhole() const;
  std::string spelling() const;
  auto operator<=>(const BlockShape &) const = default;

  unsigned x, y = 1;
};

} // namespace resass
