// What each step of a loop puts in memory:
//
//   out[row, key] = W, or += W         as the gradient of a bias
//   out[key] += c W^T Q                as that of the queries, where a block's rows are keys
//
// The second sums over the block's rows. It is linear, so other tiles may add other shares.
#pragma once

#include "passes/recovery/prove/scores/Weights.h"

namespace resass::recovery {

class StoringLoop : protected WeightLoop {
protected:
  using WeightLoop::WeightLoop;

  struct Effect : Weighting {
    /// The first step that a loop repeats.
    const StoredStep *model = nullptr;
    Reference reference;
    /// Of a sum over rows: its second factor, and what is added, over Argument::Product.
    Expr factor = nullptr, addend = nullptr;
    Witnesses summing;
  };

  void coverEffects();
  /// Whether a store would leave its memory otherwise if a hidden key weren't visited.
  bool overwrites() const;
  /// Once their weights have nodes.
  void describeEffects();

  std::vector<Effect> effects;

private:
  void chooseAxes(Effect &effect);
  const Tile &raiseRowSum(Effect &effect, const StoredStep &step);
  void addRowSum(Effect &effect, const Trace &trace, const Tile &product, const Segment &segment);
  void addStoredStep(Effect &effect, const Trace &trace, const StoredStep &step);
};

} // namespace resass::recovery
