// The proofs rearrange comparisons as if integers had no limit. A word in memory may be as large as
// words get, to stand for "no bound", and then a rearranged sum can overflow where the original's
// doesn't:
//
//   key - row <= reach     =>     key < row + reach + 1
//
// A guard refuses such a parameter, but the host can't see memory. So these sums saturate.
#pragma once

#include "passes/recovery/prove/Program.h"
#include "llvm/ADT/DenseSet.h"

namespace resass::recovery {

class Saturator {
public:
  Saturator(Algebra &algebra, const TileProgram &program);

  /// One end of a window.
  Expr bound(Expr term);
  /// A function with its comparisons.
  Expr function(Expr term);

private:
  bool mayOverflow(const Poly &sum);
  Expr clamped(const Poly &sum, int64_t most);
  Expr comparison(Expr less);

  Algebra &algebra;
  Terms &terms;
  /// What the original itself adds up to count its steps. That would overflow there too.
  llvm::DenseSet<Expr> lengths;
};

} // namespace resass::recovery
