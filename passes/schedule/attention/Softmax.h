// The parts of an online softmax in a tile.loop.
#pragma once

#include "dialects/tile/Tile.h"

namespace resass::schedule {

struct OnlineSoftmax {
  /// The loop's, if all that it carries besides the maximum is scaled by one exponential factor.
  static std::optional<OnlineSoftmax> find(tile::LoopOp loop);

  /// The maximum's place among the carried tiles.
  unsigned index;
  tile::ReduceOp maximum;
  /// A power of two, of the old maximum and the new one.
  tile::MapOp factor;
  /// A power of two, of the scores and the new maximum.
  tile::MapOp weights;
};

/// Whether the map that `use` feeds multiplies that input by something independent of it.
bool onlyScales(mlir::OpOperand &use);

/// The type in which the weights are a factor.
mlir::Type weightType(tile::KernelOp kernel);

/// Whether a matrix is stored with more bits than the weights have. Its rounding then doesn't hide
/// that of a dominant weight, which is exact in the original.
bool showsWeightErrors(tile::KernelOp kernel);

/// The power of two that `map` gives, or null.
thread::ApproxOp powerOf(tile::MapOp map);

} // namespace resass::schedule
