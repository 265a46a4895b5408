// A kernel may count its tiles along one axis of the grid, backwards, or in groups. Numbering the
// blocks anew, with an axis for each kind of position, changes nothing if it is one to one.
#pragma once

#include "passes/recovery/execute/Explore.h"
#include "passes/recovery/prove/Program.h"
#include "passes/recovery/raise/Placement.h"

namespace resass::recovery {

struct Grid {
  /// The original's.
  explicit Grid(Terms &terms);

  /// The axis on which the tile's first row or column advances by `sign` tiles, or null.
  Expr axisOfRows(const Placement &tile, int sign = 1) const;
  Expr axisOfColumns(const Placement &tile) const;

  /// The first axis is the one that advances fastest.
  std::vector<GridAxis> axes;
  /// When the blocks match the original's one to one. Null if the sizes are the original's.
  Expr condition = nullptr;
  /// Whether no axis is taken for one along the rows, so that each tile stays as it is.
  bool keepsTiles = false;
};

/// Rewrites `execution` for a grid with an axis along the rows of `output`, and if it `hasColumns`
/// one along those. Nothing if the original has them, or none for the rows is found.
std::optional<Grid> renameGrid(Algebra &algebra, Solver &solver, Execution &execution,
                               const Placement &output, bool hasColumns);

} // namespace resass::recovery
