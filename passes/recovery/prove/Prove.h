// For each value that a loop carries: may the loop be cut into other steps, or run in another
// order?
#pragma once

#include "passes/recovery/prove/Grid.h"
#include "passes/recovery/raise/Stores.h"

namespace resass::recovery {

/// What a proof starts from.
struct Raised {
  Algebra &algebra;
  Solver &solver;
  Raiser &raiser;
  const Grid &grid;
  Pages &pages;
  std::vector<Trace> traces;
};

/// Each accumulator is only added to. Sums.cpp
TileProgram proveSums(Raised &raised);

/// So too, but a factor is a function of other products. scores/WeightedSums.cpp
TileProgram proveWeightedSums(Raised &raised);

/// An accumulator, a maximum and a sum make an online softmax. softmax/Attention.cpp
TileProgram proveSoftmax(Raised &raised);

/// Raises what the paths store, and applies the proof that fits. Throws Decline, after a call of
/// `onUnproved` if it was the proof that failed.
TileProgram prove(Algebra &algebra, Solver &solver, const Execution &execution,
                  llvm::function_ref<void(Raised &)> onUnproved);

} // namespace resass::recovery
