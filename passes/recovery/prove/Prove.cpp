#include "passes/recovery/prove/Prove.h"

#include "support/Error.h"

using namespace resass;
using namespace resass::recovery;

/// Whether a product takes the results of another.
static bool chainsProducts(const Path &path) {
  llvm::DenseSet<Expr> seen;
  auto chains = [&](Expr part) {
    if (!seen.insert(part).second)
      return Visit::Skip;
    if (!part->is(Opcode::Dot))
      return part->uses & UsesDot ? Visit::Descend : Visit::Skip;
    return (part->arg(0)->uses | part->arg(1)->uses) & UsesDot ? Visit::Stop : Visit::Skip;
  };
  return llvm::any_of(path.stores,
                      [&](const GlobalStore &store) { return walk(store.value, chains); });
}

TileProgram recovery::prove(Algebra &algebra, Solver &solver, Execution execution) {
  bool isChained = llvm::any_of(execution.paths, chainsProducts);
  Grid grid = renameGrid(algebra, solver, execution, arrangeOutput(algebra, execution), !isChained)
                  .value_or(Grid(algebra.terms));
  Raiser raiser(algebra, execution);
  Raised raised{algebra, solver, raiser, grid, traceStores(algebra, execution)};
  return isChained ? proveSoftmax(raised) : proveSums(raised);
}
