#include "passes/recovery/prove/softmax/Softmax.h"

#include "passes/recovery/prove/scores/Reals.h"
#include "passes/recovery/symbolic/Rewrite.h"

#include <bit>
#include <cmath>

using namespace resass;
using namespace resass::recovery;

/// `function` when its comparisons with -inf see -inf for just these of its arguments.
static Expr decideTests(Terms &terms, Expr function, Expr x, bool xIsInfinite, bool maxIsInfinite) {
  Expr max = terms.argument(Argument::Max), lowest = terms.constant(minusInfinity);
  return Rewriter(terms, [&](Expr part) -> Expr {
    if (part->is(Opcode::FCmp) && llvm::is_contained(part->args(), lowest))
      for (auto [tested, isInfinite] : {std::pair(x, xIsInfinite), {max, maxIsInfinite}})
        if (llvm::is_contained(part->args(), tested))
          return replace(terms, part, tested, isInfinite ? lowest : terms.constant(0));
    return nullptr;
  })(function);
}

static bool isPowerOfTwo(Expr function) {
  return function->is(Opcode::FApprox) && function->value >> variantShift == ex2Variant;
}

namespace {
struct Exponential {
  /// 2^(c (operand - max)), for finite arguments.
  Expr plain;
  /// That c.
  RealPoly scale;
  /// Whether no NaN arises while the maximum is -inf.
  bool isGuarded;
};
} // namespace

/// With `mayKeep`, the function may be 1 instead of 0 while the maximum is -inf.
static Exponential readExponential(Terms &terms, Expr function, Argument operand, bool mayKeep) {
  Expr x = terms.argument(operand), max = terms.argument(Argument::Max);
  Expr plain = decideTests(terms, function, x, false, false);
  if (!isPowerOfTwo(plain))
    declineAt(function, "not-online-softmax", "A weight or a rescaling is not a power of two.");
  RealPoly exponent = realValue(plain->arg(0)), scale;
  for (const auto &[monomial, coefficient] : exponent)
    if (std::optional<Monomial> rest = monomial.over({x}))
      scale[*rest] = coefficient;
  auto vanishes = [&](Expr form) {
    return form->isConst(0) ||
           (isPowerOfTwo(form) && (form->arg(0)->isConst(minusInfinity) ||
                                   realValue(form->arg(0)) == realProduct(scale, {{{x}, 1}})));
  };
  Expr hidden = decideTests(terms, function, x, true, false);
  Expr empty = decideTests(terms, function, x, true, true);
  bool keeps = empty->isConst(floatOne) || (isPowerOfTwo(empty) && empty->arg(0)->isConst(0));
  bool isGuarded = vanishes(empty) || (mayKeep && keeps);
  // A minus sign can be that of a lone factor, which may be negative itself.
  bool isScale = scale.size() == 1 && std::isnormal(scale.begin()->second) &&
                 (scale.begin()->second > 0 || scale.begin()->first.size() == 1) &&
                 !(scale.begin()->first.uses() & UsesArgument);
  if (!isScale || exponent != realProduct(scale, {{{x}, 1}, {{max}, -1}}) ||
      (hidden != plain && !vanishes(hidden)) || (empty != plain && !isGuarded))
    declineAt(plain->arg(0), "not-online-softmax",
              "An exponent is not a positive scale times the distance from the row's maximum.");
  return {plain, scale, isGuarded};
}

/// Weights below 2^-126 are lost beside the row's largest, which is 1.
static Expr flushingSubnormals(Terms &terms, Expr power) {
  terms.origin = power->origin;
  return terms.make(Opcode::FApprox, 32, power->arg(0), power->value & ~subnormalBit);
}

static Expr addGuard(Terms &terms, Expr function) {
  Expr max = terms.argument(Argument::Max);
  terms.origin = function->origin;
  Expr seen = terms.make(Opcode::FCmp, 1, {max, terms.constant(minusInfinity)},
                         unorderedNotEqual << variantShift);
  return replace(terms, function, max, terms.select(seen, max, terms.constant(0)));
}

void recovery::matchSoftmax(Terms &terms, llvm::ArrayRef<const Step *> steps, Softmax &softmax) {
  RealPoly scale = readExponential(terms, steps.front()->weight, Argument::Score, false).scale;
  bool startsFinite =
      softmax.initialMax->is(Opcode::Const) && !softmax.initialMax->isConst(minusInfinity);
  auto choose = [&](Expr Step::*function, Argument operand) {
    bool isWeight = operand == Argument::Score, anyGuarded = false;
    Expr whole = nullptr, plain = nullptr, exposed = nullptr;
    for (const Step *step : steps) {
      Expr own = step->*function;
      if (!own)
        continue;
      Exponential found = readExponential(terms, own, operand, !isWeight && softmax.startsFromZero);
      plain = found.plain;
      if (found.scale != scale)
        declineAt(plain->arg(0), "not-online-softmax", "The exponents don't all have one scale.");
      if (found.isGuarded && isPowerOfTwo(own))
        whole = own;
      if (found.isGuarded || (isWeight && step->zeroesHidden))
        anyGuarded = true;
      else if (step->hides && !startsFinite)
        exposed = plain;
    }
    // A kernel with no guard at all relies on its launches. One that lacks a single guard is odd.
    if (exposed && anyGuarded)
      declineAt(exposed->arg(0), "not-online-softmax",
                "A row whose keys are all masked so far would give NaN here.");
    softmax.needsEarlyKey |= exposed != nullptr;
    return plain ? flushingSubnormals(terms, whole ? whole : addGuard(terms, plain)) : nullptr;
  };
  softmax.weight = choose(&Step::weight, Argument::Score);
  softmax.rescale = choose(&Step::rescale, Argument::OldMax);
  // A kernel that never takes a second step has no rescaling, but the weight is the same function.
  if (!softmax.rescale)
    softmax.rescale = replace(terms, softmax.weight, terms.argument(Argument::Score),
                              terms.argument(Argument::OldMax));
  bool isNegated = scale.begin()->second < 0;
  for (Expr factor : scale.begin()->first)
    if (isNegated || !collectScales(factor, softmax.scales)) {
      auto withSign = [&](Expr x) { return isNegated ? terms.make(Opcode::FNeg, 32, x) : x; };
      for (Expr *function : {&softmax.weight, &softmax.rescale})
        *function = replace(terms, *function, factor, withSign(terms.constant(floatOne)));
      factor = withSign(factor);
      softmax.lateScale =
          softmax.lateScale ? terms.binary(Opcode::FMul, softmax.lateScale, factor) : factor;
    }
  for (const Step *step : steps) {
    if (step->shift && readExponential(terms, step->shift, Argument::OldMax, false).scale != scale)
      declineAt(step->shift, "not-online-softmax", "The exponents don't all have one scale.");
    for (Expr factor : step->scales)
      collectScales(factor, softmax.scales);
  }
}

Expr recovery::scaleScores(Terms &terms, Expr scores, Expr lateScale) {
  if (!lateScale || scores->isConst(minusInfinity))
    return scores;
  if (scores->is(Opcode::Select))
    return terms.select(scores->arg(0), scaleScores(terms, scores->arg(1), lateScale),
                        scaleScores(terms, scores->arg(2), lateScale));
  terms.origin = lateScale->origin;
  return terms.binary(Opcode::FMul, scores, lateScale);
}

Expr recovery::ofScaledMaximum(Terms &terms, Expr function, Expr lateScale) {
  if (!lateScale)
    return function;
  terms.origin = lateScale->origin;
  auto differs = [&](Expr value, uint32_t bits) {
    return terms.make(Opcode::FCmp, 1, {value, terms.constant(bits)},
                      unorderedNotEqual << variantShift);
  };
  Expr max = terms.argument(Argument::Max);
  Expr inverse = terms.make(Opcode::FApprox, 32, lateScale, rcpVariant << variantShift | flushBit);
  return replace(terms, function, max,
                 terms.select(terms.both(differs(max, minusInfinity), differs(lateScale, 0)),
                              terms.binary(Opcode::FMul, max, inverse), max));
}

bool recovery::standsForMaximum(Terms &terms, Expr term, Expr maximum) {
  Expr max = terms.argument(Argument::Max), function = replace(terms, term, maximum, max);
  Expr empty = decideTests(terms, function, max, true, true);
  return decideTests(terms, function, max, false, false) == max && empty->is(Opcode::Const) &&
         std::isfinite(std::bit_cast<float>(static_cast<uint32_t>(empty->value)));
}
