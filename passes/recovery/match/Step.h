// One step of an online softmax over a tile of keys, found backwards from its accumulators:
//
//   S = Q K^T     X = mask(score(S))     m' = max(m, rowmax X)
//   P = weight(X, m')     a = rescale(m, m')     O' = a O + narrow(P) V
#pragma once

#include "passes/recovery/match/Placement.h"

#include <memory>

namespace resass::recovery {

/// Row-major terms.
struct Matrix {
  std::vector<Expr> elements;
  unsigned width = 0;

  unsigned rows() const { return elements.size() / width; }
  Expr at(unsigned row, unsigned column) const { return elements[row * width + column]; }
};

/// The two operands of a chain of tensor-core products, and what it was added to.
struct Product {
  /// Each is a List of Lists of pairs of elements.
  Expr left, right, start;
};

Product unchain(Terms &terms, Expr dot, Witnesses *witnesses = nullptr);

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
  Placement queries, keys, values;
  HalfType type;
  /// Over Argument::Product, which stands for an element of the queries as it was read.
  Expr query;
  /// Over Argument::Product, and over Row and Key relative to the tile. It holds the part of the
  /// mask that is not a set of bounds.
  Expr score;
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
  Expr weight, rescale = nullptr;

  /// The terms of this step, for each row or element.
  std::vector<Expr> max, oldMax, factor;
  /// For each row, the weight of the keys that the compiler already knew to be hidden, or null.
  std::vector<Expr> blank;
  Matrix weights, previous;

  std::array<Witnesses, RoleCount> witnesses;

  bool isFirst() const { return !rescale; }

  /// Checks that `parts` add up to `factor * previous + rowsum P`, and gives the parts of
  /// `previous`. A row's sum may be spread over several lanes.
  std::vector<Expr> previousSum(unsigned row, llvm::ArrayRef<Expr> parts);
};

/// Declines unless `accumulators` are the result of a step in which every element agrees.
std::unique_ptr<Step> matchStep(Algebra &algebra, Solver &solver, const Matrix &accumulators);

} // namespace resass::recovery
