// Finds any one function of the row and the key behind the elements of a tile.
#pragma once

#include "passes/recovery/match/Step.h"

namespace resass::recovery {

/// A term over Argument::Row and Key, relative to the step's tile, that equals each of `elements`
/// at its place. Null if none is found.
Expr fitPattern(Algebra &algebra, Solver &solver, const Step &step, const Matrix &elements);

} // namespace resass::recovery
