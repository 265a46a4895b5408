// Every path stores to the same views, and exactly to their rows and columns. Only the launch may
// choose among their functions.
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

  /// When the original reads the load of this name for its outputs.
  Expr whenRead(Argument name) const;

  /// Adds the maps and stores after the loop.
  void describe(TileProgram &program, Formulas &formulas, Element accumulated,
                llvm::function_ref<const Node *(Argument)> nodeOf) const;

  struct Output {
    Reference reference;
    Expr function = nullptr;
    Witnesses witnesses;
  };
  const Frame &frame;
  std::vector<Output> all;
  /// The most rows and columns that any has.
  std::array<Expr, 2> extents{};
  /// The conditions that choose among the functions, and their negations.
  llvm::DenseSet<Expr> switches;

private:
  struct Outcome {
    const Trace *trace;
    const StoredTile *tile;
    Expr function;
  };

  Expr merge(llvm::ArrayRef<Outcome> paths);
  Expr switchesOf(const Trace &trace) const;
  Expr guessExtent(const Placement &placement, unsigned dimension) const;
  bool divert(const Trace &trace, const Poly &distance, Reference &output) const;
  void checkPlace(const Trace &trace, const StoredTile *tile, const StoredTile &model,
                  Output &output) const;

  Algebra &algebra;
  Terms &terms;
  llvm::ArrayRef<Trace> traces;
  std::vector<Outcome> outcomes;
  /// Whether a path without steps stores over copies that are still in flight.
  bool hasIdleRace = false;
};

} // namespace resass::recovery
