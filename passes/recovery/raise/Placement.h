// Where the elements of a tile lie in global memory.
#pragma once

#include "passes/recovery/raise/Agreement.h"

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

  Poly place(Algebra &algebra) const { return algebra.address(address) + offset; }
};

/// The read from global memory that gives `element`, or a decline.
Access readOf(Terms &terms, Expr element, const std::string &what);

/// Which of a tile's rows are accessed, or which of its columns. Either count as rows here.
struct Side {
  /// It includes the conditions on the whole tile.
  Area area;
  /// Its bounds as the instructions test them, once for each group of neighbours.
  std::vector<Affine> grouped;
  unsigned group = 1;

  bool operator==(const Side &) const = default;
};

/// Rows that lie where a table says. The terms are over Argument::Row, a row of the tile.
struct Lookup {
  /// The row's number in memory, in 64 bits, and whether it is accessed at all.
  Expr line = nullptr, isPresent = nullptr;
  /// The place of the tile's first row in the table.
  Poly first;
  bool operator==(const Lookup &) const = default;
};

/// Each so many rows begin `stride` bytes after those before them.
struct RowGroups {
  unsigned size;
  Poly stride;
  bool operator==(const RowGroups &) const = default;
};

/// Element (row, column) is at byte `origin + row * stride + column * bytes`. With a lookup,
/// `line - first` takes the place of `row`. With groups, `row` counts within its own.
struct Placement {
  Poly origin, stride;
  unsigned rows, width, bytes;
  /// For each access, `row * width + column`.
  std::vector<unsigned> positions;
  Side rowSide, columnSide;
  /// Whether the other elements of the accessed rows read as zero.
  bool padsWithZeros = true;
  /// Whether one access takes the first 16 bytes, and so would fault if they weren't aligned.
  bool isAligned = false;
  /// When every element that isn't read is zero.
  Expr zeroOutside = nullptr;
  Witnesses witnesses;
  /// An element to blame, and its address as the instructions computed it.
  Expr source, firstAddress;
  std::optional<Lookup> lookup;
  std::optional<RowGroups> groups;
};

/// Only where the accesses lie, in rows of `width`.
Placement arrange(Algebra &algebra, llvm::ArrayRef<Access> accesses, unsigned width, unsigned bytes,
                  const std::string &what);

/// Arranges accesses, each element exactly once, and finds their bounds, or declines. `checkOrder`
/// sees the positions first, so that it can name a better culprit for a repeated one.
Placement place(Algebra &algebra, llvm::ArrayRef<Access> accesses, unsigned width, unsigned bytes,
                const std::string &what,
                llvm::function_ref<void(const Placement &)> checkOrder = {});

/// One read, as a vector without a stride.
Placement placeOne(Algebra &algebra, const Access &read, unsigned bytes);

/// A vector of which each element is read `repeats` times in a row, under conditions that differ.
/// Its `columnSide` says which of those reads are made.
Placement placeRepeated(Algebra &algebra, llvm::ArrayRef<Access> accesses, unsigned repeats,
                        unsigned bytes, const std::string &what);

/// The largest factor of all parts that the host knows.
Poly::Part hostFactorOf(const Poly &poly);

/// The part of a placement's origin that counts rows.
Poly rowNumber(const Placement &placement);

} // namespace resass::recovery
