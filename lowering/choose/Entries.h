// Which entry points a cubin gets.
#pragma once

#include "dialects/tile/Tile.h"
#include "lowering/Compile.h"

namespace resass::lowering {

/// The schedules for one entry point, best first. A later one serves if ptxas faults an earlier.
using Candidates = std::vector<Candidate>;

struct PlannedEntry {
  Candidates candidates;
  /// Whether the next plan is better than this one without the entry.
  bool isNeeded = false;
};

/// Entries that give a row the same bits, unless the user named them.
using Plan = std::vector<PlannedEntry>;

/// Best first. Throws InputError for options that no kernel could meet.
std::vector<Plan> planEntries(tile::KernelOp kernel, const CompileOptions &options);

/// The same for a program with columns. ProductEntries.cpp
std::vector<Plan> planProducts(tile::KernelOp kernel, const CompileOptions &options);

} // namespace resass::lowering
