// Which blocks of the original's grid are likely to read the same keys.
#pragma once

#include "dialects/tile/Tile.h"
#include "passes/schedule/Integer.h"

namespace resass::schedule {

/// The keys' index is a quotient of the block's position, as where query heads share a key head.
/// It is only a guess: compilers divide in many ways, so the kernel checks each group.
struct HeadGroups {
  static constexpr int64_t mostHeads = 32;

  static std::optional<HeadGroups> find(tile::KernelOp kernel);

  /// The heads in a group: from 1 to `mostHeads`, a divisor of the axis's size, known at launch.
  Integer size(mlir::ImplicitLocOpBuilder &b, tile::KernelOp kernel) const;

  unsigned axis;
  /// The divisor, or if `isShift` its logarithm.
  mlir::Value divisor;
  bool isShift;
};

} // namespace resass::schedule
