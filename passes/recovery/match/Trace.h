// What one path computes: its stores, and behind them its steps.
#pragma once

#include "lifter/support/Error.h"
#include "passes/recovery/execute/Explore.h"
#include "passes/recovery/match/Step.h"

namespace resass::recovery {

/// The stores through one pointer.
struct StoredTile {
  Expr pointer;
  Placement placement;
  /// Over Argument::Output, Sum and Max. A constant if the path has no steps.
  Expr function;
  Witnesses witnesses;
};

struct Visited {
  Step *step;
  /// The number of the path's loops that have ended before it.
  size_t loopsEnded;
  /// The loop that repeats it for `iteration` from 0 up to, but not including, `last`.
  const LoopRun *repeatedBy = nullptr;
};

struct Trace {
  const Path *path;
  /// When the path is taken.
  Expr condition;
  std::vector<StoredTile> stores;
  /// In the order in which they run.
  std::vector<Visited> steps;
  /// What every row's maximum and sum are before those, if there are any.
  Expr initialMax = nullptr, initialSum = nullptr;
};

/// The blocks along `axis` take the tiles of rows from the last to the first.
struct FallingTiles : Decline {
  FallingTiles(unsigned axis, uint32_t address)
      : Decline("not-attention", "The grid steps through the output's rows backwards.", address),
        axis(axis) {}
  unsigned axis;
};

/// Paths share their first steps, so those are matched once.
class Tracer {
public:
  Tracer(Algebra &algebra, Solver &solver, const Execution &execution)
      : algebra(algebra), terms(algebra.terms), solver(solver), execution(execution) {}

  /// A path that stores only constants is traced after another, whose tiles it must have.
  Trace trace(const Path &path);

private:
  struct Accumulators;
  struct Written;

  std::vector<Written> groupStores(const Path &path);
  Step &stepBehind(const Matrix &outputs);
  Accumulators readEpilogue(llvm::ArrayRef<Written> written, Trace &trace);
  Accumulators stepBack(Accumulators state, Visited &visited);
  Accumulators throughLoop(const Accumulators &head, size_t loop, Trace &trace);
  void readInitial(const Accumulators &state, Trace &trace);

  Algebra &algebra;
  Terms &terms;
  Solver &solver;
  const Execution &execution;
  std::map<Expr, std::unique_ptr<Step>, ById> steps;
  /// By pointer, the width and element size of its tile.
  std::map<Expr, std::pair<unsigned, unsigned>, ById> shapes;
};

} // namespace resass::recovery
