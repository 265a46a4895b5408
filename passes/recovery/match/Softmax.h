// Why the steps of an online softmax can be blocked differently.
//
// If the weight is 2^(c (x - m')) and the rescaling 2^(c (m - m')) for one c > 0, then after any
// sequence of steps m is the maximum of the visited scores, and the sum and the accumulators are
// those of 2^(c (x - m)). Nothing of the blocking remains but rounding.
#pragma once

#include "passes/recovery/match/Attention.h"

namespace resass::recovery {

/// Checks that for `steps`, and sets the weight, the rescaling and the scales of `attention`.
/// The functions that it sets give zero weights while a row has seen nothing.
void matchSoftmax(Terms &terms, llvm::ArrayRef<const Step *> steps, Attention &attention);

/// Whether two functions differ at most in which multiplications are fused, or in adding zero.
bool isSameReal(Expr a, Expr b);

} // namespace resass::recovery
