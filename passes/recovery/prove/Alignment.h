// The copy engine cuts a row short only at a place that the host knows, or between two vectors.
#pragma once

#include "passes/recovery/prove/Program.h"
#include "passes/recovery/raise/Placement.h"

namespace resass::recovery {

/// Guards that each bound on a view's columns that only the device knows is such a place.
void guardVectors(Algebra &algebra, TileProgram &program);

/// A kernel tests only the first element of a vector. This moves each edge from the vector's end
/// to the size that is tested, where a guard can say that the two are the same.
void tightenEdges(Algebra &algebra, Side &side);

} // namespace resass::recovery
