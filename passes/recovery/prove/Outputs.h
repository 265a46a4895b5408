// Every path stores the same function to the same views, and exactly to their rows and columns.
#pragma once

#include "passes/recovery/prove/Formulas.h"
#include "passes/recovery/raise/Stores.h"

namespace resass::recovery {

class Outputs {
public:
  /// The first trace is that of the longest path.
  Outputs(const Frame &frame, llvm::ArrayRef<Trace> traces);

  /// The absolute positions are among those that the block stores.
  Expr isStored() const;

  /// `functionOf` gives a stored tile's formula. `whenEmpty` turns the longest path's into what it
  /// is without any step, or null.
  void check(llvm::function_ref<Expr(const Trace &, const StoredTile &, Witnesses &)> functionOf,
             llvm::function_ref<Expr(Expr)> whenEmpty);

  /// Adds the maps and stores after the loop.
  void describe(TileProgram &program, Formulas &formulas, Element accumulated,
                llvm::function_ref<const Node *(Argument)> nodeOf) const;

  struct Output {
    Reference reference;
    Expr function = nullptr;
    Witnesses witnesses;
  };
  std::vector<Output> all;
  /// The most rows and columns that any has.
  std::array<Expr, 2> extents{};

private:
  Expr guessExtent(const Placement &placement, unsigned dimension) const;
  void checkPlace(const Trace &trace, const StoredTile *tile, const StoredTile &model,
                  Output &output) const;

  const Frame &frame;
  Algebra &algebra;
  Terms &terms;
  llvm::ArrayRef<Trace> traces;
};

} // namespace resass::recovery
