// Finds every way in which a thread block can run, for all sizes.
#pragma once

#include "passes/recovery/execute/Induction.h"
#include "passes/recovery/symbolic/Solver.h"

namespace resass::recovery {

Expr conjoin(Terms &terms, llvm::ArrayRef<Expr> conditions);
/// `term` as it is once those loops have ended.
Expr settleLoops(Terms &terms, llvm::ArrayRef<LoopRun> loops, Expr term);

/// One sequence of block-wide branch outcomes from entry to exit.
struct Path {
  std::vector<Expr> conditions;
  uint32_t lastBranch;
  std::vector<LoopRun> loops;
  /// As in State.
  std::vector<std::pair<Expr, uint32_t>> required;
  std::vector<Stretch> stretches;
  /// What `separateResults` has taken out of those.
  std::vector<GlobalStore> stores;
  /// If paths were joined, this one's place among them.
  unsigned arrival = 0;

  /// `term` as it is once the first `count` loops have ended.
  Expr settle(Terms &terms, Expr term, size_t count = SIZE_MAX) const;
  bool computes() const;
  /// When the path is taken.
  Expr condition(Terms &terms) const;
};

struct Execution {
  /// Exactly one is taken.
  std::vector<Path> paths;
  /// Indexed by the value of a Carried term.
  std::vector<CarriedValue> carried;
  /// If the blocks loop over tiles: their number, which stands for the grid's x axis, and the
  /// condition on the launch under which each is taken once.
  struct Tiles {
    Expr count, guard;
    /// The stricter one under which no block takes a second.
    Expr isOneTurn;
  };
  std::optional<Tiles> tiles;
  /// Conditions on the launch under which a path wasn't followed.
  std::vector<Expr> excluded;

  /// What holds on every path that stores.
  Expr whileStoring(Terms &terms) const;
  /// And on every path that stores results of products.
  Expr whileComputing(Terms &terms) const;
  /// Replaces every term by what `change` makes of it. Reads and products keep the order of their
  /// ids, which tells the earlier from the later.
  void rewrite(llvm::function_ref<Expr(Expr)> change);
  void forEachTerm(llvm::function_ref<void(Expr &)> visit);
};

/// Thrown if a loop walks a list of blocks. All must then begin again, with an algebra that knows.
struct WalksList {};

Execution explore(const Program &program, Algebra &algebra, Solver &solver);

} // namespace resass::recovery
