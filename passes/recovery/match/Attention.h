// What recovery found, ready to be written as a tile program.
#pragma once

#include "passes/recovery/execute/Explore.h"
#include "passes/recovery/match/Step.h"

namespace resass::recovery {

struct Operand {
  View view;
  Witnesses witnesses;
};

struct Output : Operand {
  /// Over Argument::Output, Sum and Max.
  Expr function;
  Witnesses functionWitnesses;
  Expr rows;
};

/// Terms may use the block id on `rowAxis`, which stands for Argument::Row / `rows`.
struct Attention {
  unsigned rowAxis, rows, keys;
  HalfType type;
  Operand queryOperand, keyOperand, valueOperand;
  std::vector<Output> outputs;
  /// The rows for which anything is stored.
  Expr storedRows;
  /// Over Argument::Row: the keys that it sees.
  Expr first, end;
  /// As in Step, but with absolute rows and keys.
  Expr score, weight, rescale;
  /// The exponents' scale is a product of these, each of which must be positive.
  std::vector<Expr> scales;
  std::array<Witnesses, RoleCount> witnesses;
};

/// Declines unless every path computes the same attention over its own keys.
Attention matchAttention(Algebra &algebra, Solver &solver, const Execution &execution);

} // namespace resass::recovery
