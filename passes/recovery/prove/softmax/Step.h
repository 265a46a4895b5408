// One step of an online softmax, as a pattern in the raised tiles:
//
//   S = Q K^T     X = mask(score(S))     m' = max(m, rowmax X)
//   P = weight(X, m')     a = rescale(m, m')     O' = a O + narrow(P) V     l' = a l + rowsum P
#pragma once

#include "passes/recovery/raise/Raiser.h"

namespace resass::recovery {

enum Role : uint8_t {
  Preparing,
  ScoreProduct,
  Scoring,
  Masking,
  Maximum,
  Weighting,
  Rescaling,
  Summing,
  Narrowing,
  Scaling,
  OutputProduct,
  RoleCount
};

struct Step {
  /// Declines unless `output` is the product in which a step ends.
  Step(Algebra &algebra, Solver &solver, const Tile &output);

  bool isFirst() const { return !rescale; }

  /// Checks that `sum` is `factor * previous + rowsum P`, and gives `previous`.
  Matrix previousSum(Raiser &raiser, const Tile &sum);

  const Tile *queries = nullptr, *keys = nullptr, *values, *maximum = nullptr;
  Element type;
  /// Over Argument::Product, and over Row and Key relative to the tile. It holds the part of the
  /// mask that is not a set of bounds.
  Expr score = nullptr;
  Area mask;
  /// Whether `score` has conditions or other integer code, and whether any score can be -inf.
  bool hasPattern = false, hides = false;
  /// Whether the weights of hidden keys are set to zero rather than computed.
  bool zeroesHidden = false;
  /// If so, a finite score that those keys may have in the maximum. `score` has -inf in its place.
  Expr floor = nullptr;
  /// Factors that must be positive, because maxima or -inf are multiplied by them.
  std::set<Expr, ById> scales;
  /// Over Argument::Score and Max, and over OldMax and Max. No rescale in the first step.
  Expr weight = nullptr, rescale = nullptr;
  /// Whether a sum takes the weights as the product does. Unset while none is known.
  std::optional<bool> sumsRounded;

  /// The terms of this step, for each row or element.
  Matrix oldMax{{}, 1}, weights, narrowed, previous;
  std::vector<Expr> factor;
  /// For each row, the weight of the keys that the compiler already knew to be hidden, or null.
  std::vector<Expr> blank;

  std::array<Witnesses, RoleCount> witnesses;
};

/// The first load that a factor is made of.
const Tile &firstLoad(const Tile &factor);

} // namespace resass::recovery
