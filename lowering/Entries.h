// Which entry points a cubin gets.
#pragma once

#include "dialects/tile/Tile.h"
#include "lowering/Compile.h"

namespace resass::lowering {

/// The schedules for one entry point, best first. A later one serves if ptxas faults an earlier.
using Candidates = std::vector<Candidate>;

/// Throws InputError for options that no kernel could meet.
std::vector<Candidates> planEntries(tile::KernelOp kernel, const CompileOptions &options);

} // namespace resass::lowering
