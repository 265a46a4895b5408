// The steps behind a path's results, found backwards through its loops.
#pragma once

#include "passes/recovery/raise/Stores.h"

namespace resass::recovery {

struct Visited {
  /// The product in which the step ends.
  const Tile *product;
  /// The number of the path's loops that have ended before it.
  size_t loopsEnded;
  /// The loop that repeats it for `iteration` from 0 up to, but not including, `last`.
  const LoopRun *repeatedBy = nullptr;
};

/// The tiles that go from one step to the next. The first accumulates a product. Another is null
/// where nothing later depends on it.
using Handover = llvm::SmallVector<const Tile *, 3>;

struct History {
  /// In the order in which they run.
  std::vector<Visited> steps;
  Handover initial;
};

/// `stepBack` gives the tiles before the step that ends in the given ones.
History traceBack(Raiser &raiser, const Trace &trace, Handover last,
                  llvm::function_ref<Handover(const Handover &)> stepBack);

} // namespace resass::recovery
