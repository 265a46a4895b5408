// Code that tests whether two sets of evenly spaced runs of bytes meet.
#pragma once

#include "passes/schedule/Integer.h"

namespace resass::schedule {

/// The numbers from `first` to `last`. It is empty if `last` is less.
struct Span {
  Integer first, last;

  Integer exists() const { return last >= first; }
};

/// Some lines of a matrix in memory, and the same bytes of each.
struct Lattice {
  /// Line 0 begins at `origin`, and a line's elements have `elementBytes` each.
  Lattice(Integer origin, Integer stride, Span lines, Span elements, int64_t elementBytes);

  /// Whether any of these addresses lies between its first and its last byte.
  Integer surrounds(Span bytes) const;

  Integer origin, stride, lines, exists;
  /// From the lowest byte to past the highest, in runs of `runBytes` that are `step` apart.
  Integer runBytes, low, end, step;
};

/// Stops the kernel if `isTested` and the two share a byte. That takes a few instructions if their
/// ranges of addresses are apart or their steps are equal, and otherwise some for each line of `a`.
void requireApart(mlir::ImplicitLocOpBuilder &b, const Lattice &a, const Lattice &other,
                  Integer isTested);

} // namespace resass::schedule
