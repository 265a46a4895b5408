// What a step does to each product before the softmax: a function of it, its row and its key.
#pragma once

#include "passes/recovery/prove/softmax/Step.h"

namespace resass::recovery {

/// Sets the score function, the mask and the scales of `step`, whose tiles are placed. A product is
/// null where the score is the constant -inf.
void matchScores(Algebra &algebra, Solver &solver, const Matrix &products, const Matrix &scores,
                 Step &step);

} // namespace resass::recovery
