// Which entry points a cubin gets, and which of them a launch takes.
#pragma once

#include "lowering/Compile.h"
#include "passes/schedule/Passes.h"

namespace resass::lowering {

/// The schedules for one entry point, best first. A later one serves if ptxas faults an earlier.
using Candidates = std::vector<schedule::Schedule>;

/// Throws InputError for options that no kernel could meet.
std::vector<Candidates> planEntries(tile::KernelOp kernel, const CompileOptions &options);

/// An entry's estimated time for `items` tiles, comparable only with that of its siblings.
sidecar::Expr estimateTime(sidecar::ExprPool &pool, const EntrySummary &entry, sidecar::Expr items);

/// Gives each entry the rule that it is the fastest, by `times`.
void chooseFastest(sidecar::Sidecar &sidecar, llvm::ArrayRef<sidecar::Expr> times);

} // namespace resass::lowering
