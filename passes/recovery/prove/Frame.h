// Where a block's tiles lie among all rows and columns. This makes their positions absolute.
#pragma once

#include "passes/recovery/prove/Grid.h"
#include "support/Error.h"

namespace resass::recovery {

/// Thrown if the tiles along an axis differ in more than their position.
struct DependsOnTile : Decline {
  using Decline::Decline;
};

/// The roles of a tile's rows and of its columns.
using Roles = std::array<Axis, 2>;

class Frame {
public:
  /// The blocks along `blocks[i]` step through the output's rows or columns. If that is null, each
  /// block's tile is all there is of that axis, so it keeps its size.
  Frame(Algebra &algebra, Solver &solver, const Grid &grid, const Placement &output, Roles roles,
        std::array<Expr, 2> blocks);

  struct Parallel {
    Expr block = nullptr;
    /// Zero if the program has no such axis.
    unsigned size = 0;
    /// The absolute position, that of the tile's first, and their difference.
    Expr position = nullptr;
    Poly first, local;
  };
  const Parallel &operator[](Axis axis) const { return parallel[axis == Axis::Column]; }
  bool isParallel(Axis axis) const { return axis == Axis::Row || axis == Axis::Column; }

  /// The number of blocks along a parallel axis.
  Expr blocksAlong(Axis axis) const;

  /// `function`, which takes positions in a tile with these roles, over absolute ones.
  Expr absolute(Expr function, Roles roles, const Poly &firstKey = 0) const;

  /// The view of which `placement` is a tile, with the axes and repeats of `like`. Its first key
  /// is that row or column of the view. Declines if the view would depend on the tile.
  View viewOf(const Placement &placement, const Reference &like, const Poly &firstKey,
              const std::string &what) const;

  /// Whether a term with these `uses` is the same in all tiles that may be joined or split.
  bool isIndependent(uint16_t uses) const;
  void requireIndependent(uint16_t uses, Expr source, const char *cause,
                          const std::string &sentence) const;

  /// Sets the program's grid, and guards that.
  void describe(TileProgram &program) const;

  Algebra &algebra;
  Terms &terms;
  Solver &solver;
  /// Null if no tensor may have any.
  Pages *pages = nullptr;
  /// Of the output.
  Roles roles;
  /// The absolute positions lie in the block's tile.
  Expr inBlock;

private:
  void lookUp(View &view, const Placement &placement, Axis axis, const std::string &what) const;

  const Grid &grid;
  std::array<Parallel, 2> parallel;
};

/// How many of a tile's columns are accessed, if that is known at launch and not all. Otherwise
/// null, or a decline.
Expr wholeColumns(Algebra &algebra, const Placement &placement, const std::string &what);

} // namespace resass::recovery
