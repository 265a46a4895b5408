// A loop may move a pointer from page to page, by the difference of two words of a table. Those
// differences cancel, so the pointer is the same function of each step's position.
#pragma once

#include "passes/recovery/symbolic/Algebra.h"

namespace resass::recovery {

/// A guess at such an address so many `steps` after `from`, if `to` is one step after it.
std::optional<Poly> pagedProgression(Algebra &algebra, Expr from, Expr to, const Poly &steps);

/// Those that a loop carries as pairs of registers.
class PagedPointers {
public:
  /// Finds them among the first `registers` places of two states one iteration apart, and clears
  /// their places there. The general iteration is so many `steps` after the first state.
  PagedPointers(Algebra &algebra, const Poly &steps, std::vector<Expr> &before,
                std::vector<Expr> &after, size_t registers, unsigned threads);

  /// Adds them to a guess at the state.
  std::vector<Expr> addTo(std::vector<Expr> guess) const;
  bool holdsFor(llvm::ArrayRef<Expr> next) const;

private:
  struct Pointer {
    size_t low, high;
    /// In the general iteration, and in the one after it.
    Poly current, next;
  };

  Algebra &algebra;
  Terms &terms;
  std::vector<Pointer> pointers;
};

} // namespace resass::recovery
