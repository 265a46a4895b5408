// Which keys each row sees. Loop bounds and masks together make one interval.
#pragma once

#include "passes/recovery/match/Attention.h"
#include "passes/recovery/match/Trace.h"

namespace resass::recovery {

/// The keys of one step, or of all repetitions of a step.
struct Segment {
  const Step *step;
  /// Its score function, over absolute rows and keys.
  Expr score;
  /// Its first key, which may depend on the iteration.
  Poly start;
  /// The same for any iteration of the loops before it, not only their last.
  Poly anyStart;
  /// Null, or the iteration and how many values it takes.
  Expr iteration = nullptr, count = nullptr;
  /// Applies the ends of earlier loops to a term of the step.
  std::function<Expr(Expr)> settle;
};

struct Coverage {
  const Trace *trace;
  /// Argument::Row is one of the block's stored rows. In `given`, the path is also taken.
  Expr rowIsStored, given;
  std::vector<Segment> segments;
};

/// Sets `first` and `end` of `attention` so that on every path, each key in between is visited
/// once and unmasked, and no other is. Also finds how far keys and values are read, and the one
/// score function that is right for every step.
/// The first coverage is that of the longest path.
void matchWindow(Algebra &algebra, Solver &solver, llvm::ArrayRef<Coverage> coverages,
                 Attention &attention);

} // namespace resass::recovery
