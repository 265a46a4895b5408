// The rule for stores: what one path writes through each pointer is a tile on one lattice.
#pragma once

#include "passes/recovery/raise/Raiser.h"
#include "passes/recovery/raise/Shuffles.h"

namespace resass::recovery {

struct StoredTile {
  Expr pointer;
  Placement placement;
  /// In the order of the placement.
  Matrix values;
  /// Set if the values are added to memory: the type in which that is done.
  std::optional<Element> addition;
};

/// What one step of a loop stores through one pointer. Its terms may use the loop's iteration.
struct StoredStep : StoredTile {
  const Stretch *stretch;
  /// If there is one, the values are in their own order, and not in the placement's.
  Shuffle shuffle;
};

/// What one path stores. The largest tile comes first.
struct Trace {
  const Path *path;
  /// When the path is taken.
  Expr condition;
  std::vector<StoredTile> stores;
  std::vector<StoredStep> steps;

  /// Whether it stores results of products.
  bool computes() const { return path->computes(); }
  Demand demandOf(const StoredTile &tile) const;
};

/// Moves to each path's `stores` those that go through a pointer to which no loop stores. Returns
/// one of the others, or null.
const GlobalStore *separateResults(Algebra &algebra, Execution &execution);

/// Where the largest result of a product is stored, without its bounds. Declines if none is.
Placement arrangeOutput(Algebra &algebra, const Execution &execution, Factors kind);

/// Of all paths, those that compute first.
std::vector<Trace> traceStores(Algebra &algebra, const Execution &execution, Factors kind);

} // namespace resass::recovery
