// Accumulators that are only added to: which ones the outputs show, and the steps behind each.
#pragma once

#include "passes/recovery/prove/History.h"
#include "passes/recovery/prove/Outputs.h"
#include "passes/recovery/prove/Prove.h"
#include "llvm/ADT/SetVector.h"

namespace resass::recovery {

struct PathSums {
  llvm::SetVector<const Tile *> results;
  std::vector<History> histories;
  /// For each row, the sums of the first accumulator's weights, in any number of layouts.
  llvm::SetVector<const Tile *> totals;
  /// Whether those take the weights as the product does. Unset without any.
  std::optional<bool> areTotalsRounded;
};

using SumsByPath = std::map<const Path *, PathSums>;

/// Puts the trace with most steps first.
SumsByPath findSums(Raised &raised);

/// Of one of the `count` accumulators on a path. Null if that stores none.
const History *historyOf(const SumsByPath &sums, const Trace &trace, size_t number, size_t count);

/// Sets `initial` to the formula that a sum starts from, or checks that it is.
void readStart(Formulas &formulas, const Use &use, const History &history, Expr &initial,
               Witnesses &witnesses);

/// Checks the outputs as functions of the accumulators, which are numbered inputs, and of the total
/// as Argument::Sum.
void checkSums(Outputs &outputs, Formulas &formulas, Raiser &raiser, const SumsByPath &sums,
               llvm::ArrayRef<Expr> initial);

} // namespace resass::recovery
