// What a step makes of each score: a function of its products, its row and its key.
#pragma once

#include "passes/recovery/raise/Pattern.h"

namespace resass::recovery {

struct Scoring {
  /// Over the inputs' names, and over Row and Key relative to the tile. It holds the part of the
  /// mask that is not a set of bounds.
  Expr score = nullptr;
  Area mask;
  /// Whether `score` has conditions or other integer code, and whether any key can be hidden.
  bool hasPattern = false, hides = false;
  /// Factors that must be positive, because maxima or -inf are multiplied by them.
  std::set<Expr, ById> scales;
  Witnesses scoreWitnesses, maskWitnesses;
};

struct ScoreInput {
  /// The term that stands for it in each score. The first input is null where that is a constant.
  const Matrix *uses;
  Argument name;
};

/// Fills in `found`. A key that doesn't count has the score `hidden`, which is -inf or zero.
void matchScores(Algebra &algebra, Solver &solver, const Corner &corner,
                 llvm::ArrayRef<ScoreInput> inputs, const Matrix &scores, uint32_t hidden,
                 Scoring &found);

/// `scores`, with what their products start from added after those.
void addStartsLate(Terms &terms, Matrix &scores, const Matrix &products, const Matrix &starts);

/// Adds the parameters among the factors of `scale` to `scales`. Returns whether it is positive if
/// they are.
bool collectScales(Expr scale, std::set<Expr, ById> &scales);

} // namespace resass::recovery
