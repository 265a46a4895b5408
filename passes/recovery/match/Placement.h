// Where the elements of a tile lie in global memory.
#pragma once

#include "passes/recovery/match/Agreement.h"

namespace resass::recovery {

/// A read or write of one element.
struct Access {
  Expr address;
  uint32_t offset;
  Expr enabled;
  /// The element's term. Its origin is the accessing instruction.
  Expr source;
  /// For a read: when the element is either what was read or zero.
  Expr defined = nullptr;
};

/// The read from global memory that gives `element`, or a decline.
Access readOf(Terms &terms, Expr element, const std::string &what);

/// Element (row, column) is at byte `origin + row * stride + column * bytes`.
struct Placement {
  Poly origin, stride;
  unsigned rows, width, bytes;
  /// For each access, `row * width + column`.
  std::vector<unsigned> positions;
  /// The rows that are accessed.
  Area enabledRows;
  /// How many elements of those rows are, if not all.
  Expr columns = nullptr;
  /// Whether the others read as zero.
  bool padsWithZeros = true;
  /// Whether the other rows do too.
  bool isZeroOutside = true;
  Witnesses witnesses;
  /// An element to blame.
  Expr source;
};

/// Arranges accesses in rows of `width`, each element exactly once, or declines. `checkOrder`
/// sees the positions first, so that it can name a better culprit for a repeated one.
Placement place(Algebra &algebra, llvm::ArrayRef<Access> accesses, unsigned width, unsigned bytes,
                const std::string &what,
                llvm::function_ref<void(const Placement &)> checkOrder = {});

/// A matrix in memory, independent of the tile: see tile.view.
struct View {
  Poly base, offset, stride;
  struct Dimension {
    Poly index, stride;
    bool operator==(const Dimension &) const = default;
  };
  std::vector<Dimension> outer;
  unsigned width, bytes;
  Expr columns = nullptr;

  bool operator==(const View &) const = default;
  uint16_t uses() const;
};

/// The part of a placement's origin that counts rows.
Poly rowNumber(const Placement &placement);

/// The view in which `placement` begins at row `start`.
View viewOf(Terms &terms, const Placement &placement, const Poly &start, const std::string &what);

} // namespace resass::recovery
