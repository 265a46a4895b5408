// What the proofs give: a tile program over absolute positions, ready to be written as IR.
#pragma once

#include "dialects/tile/Axis.h"
#include "passes/recovery/raise/Draws.h"
#include "passes/recovery/raise/Pages.h"

#include <deque>

namespace resass::recovery {

using tile::Axis;

/// A matrix in memory, independent of the tile: see tile.view.
struct View {
  Poly base, offset, stride;
  struct Dimension {
    Poly index, stride;
    bool operator==(const Dimension &) const = default;
  };
  std::vector<Dimension> outer;
  /// The width is zero if it is any.
  unsigned width, bytes;
  Expr rows = nullptr, columns = nullptr;
  /// Of a tile.lookup, over the position along the first axis.
  Expr line = nullptr, isPresent = nullptr, end = nullptr;
  std::optional<Paging> paging;
  bool isAligned = false;

  bool operator==(const View &) const = default;
  uint16_t uses() const;
};

/// A word of codes holds no more, and a thread's two rows are so far apart. More keys than this
/// that share an element are a group.
constexpr unsigned mostPacked = 8;

/// A tile of a view. Its axes are in the view's order.
struct Reference {
  View view;
  llvm::SmallVector<Axis, 2> axes;
  Witnesses witnesses;
  /// The size of a feature axis.
  unsigned features = 0;
  /// Along each axis, so many neighbours share an element.
  std::array<unsigned, 2> repeats{1, 1};
  /// In a fixed loop, where a step begins along the keys. Argument::Key is its first in the loop.
  Expr start = nullptr;

  unsigned repeatsAlong(Axis axis) const {
    return llvm::is_contained(axes, axis) ? repeats[axis != axes.front()] : 1;
  }
};

struct Node {
  enum class Kind : uint8_t { Load, Product, Reduction, Map, Mask, Carried, Draw };

  Kind kind;
  llvm::SmallVector<Axis, 2> axes;
  Element element;
  /// The size of a feature axis.
  unsigned features = 0;
  /// A product's or a reduction's last one, if it has one more than it needs, is its start.
  llvm::SmallVector<const Node *, 3> inputs;
  Witnesses witnesses;

  /// Of a map: a term over these names for its inputs, and over Argument::Row, Key and Column.
  Expr function = nullptr;
  llvm::SmallVector<Argument, 3> names;
  /// Whether that may read memory at addresses that depend on the element.
  bool readsElements = false;

  bool isMaximum = false, masksWithZero = false;
  Reference reference;
};

/// Keys, over Argument::Row.
struct Interval {
  Expr first, end;
  bool operator==(const Interval &) const = default;
};

struct GridAxis {
  /// A BlockId, or null for an axis of one block. The size is known at launch.
  Expr block, size;
};

struct TileProgram {
  /// Empty if the grid is the original's.
  std::vector<GridAxis> grid;
  /// What stands for the size of the original's x axis, unless that is itself.
  Expr blocksAlongX = nullptr;
  /// Terms may use the position on these axes. It stands for a row or column over the size.
  struct Parallel {
    unsigned axis, size;
    Expr block;
  };
  Parallel rows;
  std::optional<Parallel> columns;

  /// The ops before the loop, in it and after it.
  std::deque<Node> before, step, after;
  struct Carry {
    const Node *initial, *current, *next, *result;
  };
  std::vector<Carry> carried;
  struct Store {
    Reference reference;
    const Node *value;
    bool adds;
    std::vector<int64_t> shuffle;
  };
  /// After the loop, and in each step.
  std::vector<Store> stores, stepStores;

  /// Of the step's node of that kind, if it has one.
  std::optional<Draw> draw;

  /// The rows for which anything is stored, and as in a tile.window, the keys that one sees.
  Expr storedRows, first, end;
  std::vector<Interval> parts;
  Witnesses windowWitnesses;
  /// As on a tile.loop.
  unsigned keys;
  bool isDescending = false, isFixed = false;
  /// A power of two. The original's steps read all keys from a multiple of it on.
  unsigned alignment = 1;

  struct Condition {
    std::string id, text;
    /// Of a guard. A fact has none.
    Expr holds = nullptr;
  };
  std::vector<Condition> guards, derived, assumed;
};

} // namespace resass::recovery
