// Some kernels set a hidden key's weight to zero, besides masking its score. Then a finite mask
// value hides the key as -inf does, and only keeps the row's maximum from being lower.
#pragma once

#include "passes/recovery/prove/softmax/Step.h"

namespace resass::recovery {

class WeightMask {
public:
  WeightMask(Terms &terms, const Matrix &weights, const Matrix &scores);

  /// The score of keys without weight, or null if that is -inf or there are none.
  Expr finiteValue() const { return value->isConst(minusInfinity) ? nullptr : value; }

  /// `score` with -inf in place of that value.
  Expr withInfinity(Expr score) const;

  /// The weight of a visible key, and what stands for the score in it. Declines a weight that is
  /// masked unlike its score.
  std::pair<Expr, Expr> unmask(Expr weight, Expr score, Expr max) const;

private:
  Terms &terms;
  Expr value;
};

} // namespace resass::recovery
