// What recovery found, ready to be written as a tile program.
#pragma once

#include "passes/recovery/execute/Explore.h"
#include "passes/recovery/match/Step.h"

namespace resass::recovery {

struct Operand {
  View view;
  Witnesses witnesses;
  /// If set, the rows from here on read as zero, or are not written.
  Expr rows = nullptr;
};

struct Output : Operand {
  /// Over Argument::Output, Sum and Max.
  Expr function;
  Witnesses functionWitnesses;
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
  Expr query, score, weight, rescale;
  /// A row's state before the first step.
  Expr initialMax, initialSum;
  /// Whether the original's sums start from zero on every path.
  bool startsFromZero = true;
  /// Factors of scores and exponents that must be positive.
  std::set<Expr, ById> scales;
  /// Whether the original gives NaN for a row whose first step is all masked.
  bool needsEarlyKey = false;
  /// As on a tile.loop.
  bool isDescending = false, isAligned = false;
  std::array<Witnesses, RoleCount> witnesses;
};

/// Declines unless every path computes the same attention over its own keys.
Attention matchAttention(Algebra &algebra, Solver &solver, const Execution &execution);

} // namespace resass::recovery
