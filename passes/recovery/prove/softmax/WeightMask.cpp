#include "passes/recovery/prove/softmax/WeightMask.h"

#include "passes/recovery/symbolic/Rewrite.h"

using namespace resass;
using namespace resass::recovery;

WeightMask::WeightMask(Terms &terms, const Matrix &weights, const Matrix &scores)
    : terms(terms), value(terms.constant(minusInfinity)) {
  auto isZero = [](Expr arm) { return arm->isConst(0); };
  for (auto [weight, score] : llvm::zip(weights.elements, scores.elements))
    for (Expr arm : armsOf(score))
      if (arm->is(Opcode::Const) && llvm::any_of(armsOf(weight), isZero)) {
        value = arm;
        return;
      }
}

Expr WeightMask::withInfinity(Expr score) const {
  if (!finiteValue() || !score->is(Opcode::Select) || score->arg(0)->uses & UsesData)
    return score == value ? terms.constant(minusInfinity) : score;
  Expr chosen = withInfinity(score->arg(1));
  return terms.remake(score, {score->arg(0), chosen, withInfinity(score->arg(2))});
}

static Expr soleArm(Expr nest, uint64_t filler) {
  llvm::SmallVector<Expr> arms = armsOf(nest);
  llvm::erase_if(arms, [&](Expr arm) { return arm->isConst(filler); });
  return arms.size() == 1 ? arms.front() : nullptr;
}

std::pair<Expr, Expr> WeightMask::unmask(Expr weight, Expr score, Expr max) const {
  auto demand = [&](bool holds) {
    if (!holds)
      declineAt(weight, "irregular-condition", "A weight is masked unlike its score.");
  };
  Expr power = soleArm(weight, 0), bare = soleArm(score, value->value);
  if (!power || !bare || power == weight) {
    demand(withInfinity(score) == score);
    return {weight, score};
  }
  Expr used =
      findOutside(power, max, [&](Expr part) { return soleArm(part, value->value) == bare; });
  used = used ? used : bare;
  auto when = [&](Expr nest, Expr given) {
    return whenItGives(terms, nest, [&](Expr arm) { return arm == given; });
  };
  Expr weighs = when(weight, power), isSeen = when(score, bare);
  demand(isTautology(terms.negation(terms.binary(Opcode::Xor, weighs, isSeen))));
  demand(isTautology(terms.either(terms.negation(isSeen), when(used, bare))));
  return {power, used};
}
