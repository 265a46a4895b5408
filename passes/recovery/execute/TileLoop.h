// A persistent kernel has each block loop over many tiles:
//
//   for (t = blockIdx.x; t < count; t += gridDim.x) work(t)
//
// If nothing but `t` passes from one turn to the next, a grid of `count` blocks would do the same.
// So one turn is executed, with the position in that grid for `t`.
#pragma once

#include "passes/recovery/execute/Explore.h"

namespace resass::recovery {

/// Sets `program.tileLoop`, if its first loop stores to global memory and has one way out.
void findTileLoop(Program &program);

/// `term` without the offsets that a parameter switches on and that depend on which block takes the
/// tile, as where each has a buffer of its own. The state then requires that they are off.
Expr withoutTurns(Terms &terms, State &state, Expr term);

/// A turn has changed a register that was kept. It is now listed, and execution must start again.
struct ChangedRegister {};

class TileTurns {
public:
  /// Without `changing`, a turn is taken to change every register that it writes. With it, one
  /// that holds a constant for each thread is kept, unless it is listed.
  TileTurns(const Program &program, Algebra &algebra, std::optional<std::set<Slot>> &changing)
      : program(program), algebra(algebra), changing(changing) {}

  /// At the loop's head, forgets what another turn might find otherwise.
  void enter(State &state);
  /// Checks the state in which the next turn would begin, and the condition under which it does.
  void checkNext(const State &state, Expr repeats);
  /// Leaves the paths of the blocks that have a tile, and says which grid they make.
  void finish(Execution &execution) const;

private:
  [[noreturn]] void decline() const;

  const Program &program;
  Algebra &algebra;
  std::optional<std::set<Slot>> &changing;
  Terms &terms = algebra.terms;
  Expr position = terms.leaf(Opcode::BlockId, 0);
  std::vector<Slot> counters;
  /// What each turn must leave as it found it, besides the stack.
  std::map<Slot, std::vector<Expr>> kept;
  std::vector<Expr> stack;
  /// `position < count`, and what a turn adds to the position.
  Expr hasTile = nullptr, step = nullptr;
};

} // namespace resass::recovery
