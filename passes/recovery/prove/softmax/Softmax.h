// Why the steps of an online softmax can be blocked differently.
//
// If the weight is 2^(c (x - m')) and the rescaling 2^(c (m - m')) for one c > 0, then after any
// sequence of steps m is the maximum of the visited scores, and the sum and the accumulators are
// those of 2^(c (x - m)). Nothing of the blocking remains but rounding.
//
// If m' is another number than the maximum, the sums are still those of 2^(c (x - m)). Only m then
// depends on the blocking, and an output doesn't if a change of m cancels in it.
#pragma once

#include "passes/recovery/prove/scores/Reals.h"
#include "passes/recovery/prove/softmax/Step.h"

namespace resass::recovery {

struct Softmax {
  /// A row's state before the first step.
  Expr initialMax = nullptr, initialSum = nullptr;
  /// Whether the original's sums start from zero on every path.
  bool startsFromZero = true;

  /// As in Step. They give zero weights while a row has seen nothing.
  Expr weight = nullptr, rescale = nullptr;
  /// The original's c, which is one monomial.
  RealPoly scale;
  /// Parameters that scale the scores or exponents, and must be positive.
  std::set<Expr, ById> scales;
  /// Null, or the exponents' other factors, whose sign no guard can see. They have left `weight`
  /// and `rescale` for the scores, where any value will do.
  Expr lateScale = nullptr;
  /// Whether the original gives NaN for a row whose first step is all masked, and whether it does
  /// so even if that is its only step.
  bool needsEarlyKey = false, spoilsEmptyRows = false;
};

/// Checks that for `steps`, and completes `softmax`, whose start is set.
void matchSoftmax(Algebra &algebra, llvm::ArrayRef<const Step *> steps, Softmax &softmax);

/// Scores times the late scale. Those that are hidden stay so.
Expr scaleScores(Terms &terms, Expr scores, Expr lateScale);

/// An output's `function`, for the maximum of such scores.
Expr ofScaledMaximum(Terms &terms, Expr function, Expr lateScale);

/// If `term` is `maximum` with a finite number in place of -inf, that number. Otherwise null.
Expr standInFor(Terms &terms, Expr term, Expr maximum);

/// A function of a row's state, once the row has seen a key. Its logarithms are `lg2`.
Expr ofSeenRow(Algebra &algebra, Expr function);

/// The same while the row has seen none, and has this maximum.
Expr ofEmptyRow(Terms &terms, Expr function, Expr maximum);

/// `function` with 1 / l in place of 2^(c (m - (m + lg2(l) / c))), and likewise l. Beside a large
/// m, the logarithm would be rounded away.
Expr withoutRoundTrips(Algebra &algebra, Expr function);

} // namespace resass::recovery
