// One step of an online softmax, as a pattern in the raised tiles:
//
//   S = Q K^T     X = mask(score(S))     m' = max(m, rowmax X)
//   P = weight(X, m')     a = rescale(m, m')     O' = a O + narrow(P) V     l' = a l + rowsum P
//
// P may be the product of a weight relative to another number and a shift from that to m'. And the
// accumulators may be kept divided by the sum: O' = (a l / l') O + narrow(P / l') V.
//
// Or the sum is handed on as L' = m' + log l'. Then l' = rescale(L, m') + rowsum P, and the maximum
// may take L in place of m.
#pragma once

#include "passes/recovery/prove/scores/Scores.h"
#include "passes/recovery/raise/Raiser.h"

namespace resass::recovery {

enum Role : uint8_t {
  Preparing,
  ScoreProduct,
  ScoreFunction,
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

/// Its score function is over Argument::Product.
struct Step : Scoring {
  /// Declines unless `output` is the product in which a step ends.
  Step(Algebra &algebra, Solver &solver, Raiser &raiser, const Tile &output);

  /// Checks that `sum` is `factor * previous + rowsum P`, and gives `previous`.
  Matrix previousSum(Raiser &raiser, const Tile &sum);
  /// Checks that `sum` is `regain(previous, m') + rowsum P`, and gives `previous`.
  Matrix previousLogSum(Algebra &algebra, const Tile &sum);
  /// Checks that `logSum` is a function of the maximum and a sum, and gives that sum.
  const Tile &sumUnder(Raiser &raiser, const Tile &logSum);

  const Tile *queries = nullptr, *keys = nullptr, *values, *maximum = nullptr;
  /// The sum by which the accumulators are divided, or null.
  const Tile *divisor = nullptr;
  /// A number that the maximum takes besides the scores and the last maximum, or null.
  Expr least = nullptr;
  Element type;
  /// Whether the weights of hidden keys are set to zero rather than computed.
  bool zeroesHidden = false;
  /// If so, a finite score that those keys may have in the maximum. `score` has -inf in its place.
  Expr floor = nullptr;
  /// Over Argument::Score and Max, and over OldMax and Max. No rescale in the first step.
  Expr weight = nullptr, rescale = nullptr;
  /// Like the rescale, if the weights have a shift. Their function then calls its start Max.
  Expr shift = nullptr;
  /// Like the rescale, from the last log-sum-exp to the sum that it stands for.
  Expr regain = nullptr;
  /// Over Argument::Draw: whether the product takes a weight, which the sum does in any case.
  Expr isKept = nullptr;
  /// Over Argument::Max and Sum: the log-sum-exp that is handed on.
  std::set<Expr, ById> logSums;
  /// Whether a sum takes the weights as the product does. Unset while none is known.
  std::optional<bool> sumsRounded;

  /// The terms of this step, for each row or element.
  Matrix oldMax{{}, 1}, weights, narrowed, previous;
  std::vector<Expr> factor, shifts;
  /// What the maximum takes from the last step. The rescaling starts from `oldMax`.
  std::vector<Expr> taken;
  /// For each row, the weight of the keys that the compiler already knew to be hidden, or null.
  std::vector<Expr> blank;

  std::array<Witnesses, RoleCount> witnesses;

private:
  /// Checks that `sum` takes each weight once. Gives what else it takes in each row.
  std::vector<llvm::SmallVector<Expr>> besidesWeights(const Tile &sum);
};

/// A sum that has only one part, as that part.
inline Expr wholeSum(Expr sum) {
  return sum->is(Opcode::List) && sum->count == 1 ? sum->arg(0) : sum;
}

} // namespace resass::recovery
