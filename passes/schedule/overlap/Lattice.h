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

/// Pairs of lattices that must share no byte. A pair takes a few instructions if its ranges of
/// addresses are apart or its steps are equal, and otherwise some for each line of the first.
class Separation {
public:
  explicit Separation(mlir::ImplicitLocOpBuilder &b) : b(b) {}

  void add(const Lattice &first, const Lattice &second, Integer isTested);
  /// Stops the kernel if any of the pairs meets.
  void require();

private:
  struct Pair {
    /// How many lines of the first to test, from its last one back.
    Integer lines, lineStep;
    /// From the second's lowest byte to such a line's last. They can meet only below `reach`, and
    /// do if it is then below `width` modulo `period`.
    Integer distance, reach, width, period, reciprocal;
  };

  mlir::ImplicitLocOpBuilder &b;
  llvm::SmallVector<Pair> pairs;
};

} // namespace resass::schedule
