#include "passes/recovery/prove/softmax/Softmax.h"

#include "passes/recovery/prove/softmax/Powers.h"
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

/// Whether `value` is `multiple * lg2(l)`.
static bool isLogOfSum(Terms &terms, const RealPoly &value, double multiple) {
  if (value.size() != 1)
    return false;
  const auto &[atoms, own] = *value.begin();
  return atoms.size() == 1 && isLogarithm(atoms.front()) &&
         atoms.front()->arg(0) == terms.argument(Argument::Sum) &&
         std::abs(own / multiple - 1) <= roundingSlack;
}

/// Whether `function` is m + lg2(l) / c, and -inf without any key.
static bool isLogSum(Algebra &algebra, Expr function, const RealPoly &scale) {
  Terms &terms = algebra.terms;
  Expr lowest = terms.constant(minusInfinity);
  RealPoly value = realValue(ofSeenRow(algebra, function));
  auto max = value.extract({terms.argument(Argument::Max)});
  return max && max.mapped() == 1 && scale.begin()->first.empty() &&
         isLogOfSum(terms, value, 1 / scale.begin()->second) &&
         ofEmptyRow(terms, function, lowest) == lowest &&
         ofEmptyRow(terms, function, terms.constant(floatOne)) == lowest;
}

void recovery::matchSoftmax(Algebra &algebra, llvm::ArrayRef<const Step *> steps,
                            Softmax &softmax) {
  Terms &terms = algebra.terms;
  const RealPoly &scale = softmax.scale =
      readExponential(terms, steps.front()->weight, Argument::Score, false).scale;
  bool startsFinite =
      softmax.initialMax->is(Opcode::Const) && !softmax.initialMax->isConst(minusInfinity);
  auto choose = [&](Expr Step::*function, Argument operand) {
    bool isWeight = operand == Argument::Score, anyGuarded = false;
    Expr whole = nullptr, plain = nullptr, exposed = nullptr;
    for (const Step *step : steps) {
      Expr own = step->*function;
      if (!own)
        continue;
      Exponential found = readExponential(terms, own, operand,
                                          function == &Step::rescale && softmax.startsFromZero);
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
    softmax.spoilsEmptyRows |= exposed && isWeight;
    return plain ? flushingSubnormals(terms, whole ? whole : addGuard(terms, plain)) : nullptr;
  };
  softmax.weight = choose(&Step::weight, Argument::Score);
  softmax.rescale = choose(&Step::rescale, Argument::OldMax);
  choose(&Step::regain, Argument::OldMax);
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
    for (Expr logSum : step->logSums)
      if (!isLogSum(algebra, logSum, scale))
        declineAt(logSum, "not-online-softmax",
                  "What a step hands on is not its maximum plus the logarithm of its sum.");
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

Expr recovery::standInFor(Terms &terms, Expr term, Expr maximum) {
  Expr max = terms.argument(Argument::Max), function = replace(terms, term, maximum, max);
  Expr empty = decideTests(terms, function, max, true, true);
  bool stands = decideTests(terms, function, max, false, false) == max &&
                empty->is(Opcode::Const) &&
                std::isfinite(std::bit_cast<float>(static_cast<uint32_t>(empty->value)));
  return stands ? empty : nullptr;
}

Expr recovery::ofSeenRow(Algebra &algebra, Expr function) {
  Terms &terms = algebra.terms;
  Expr max = terms.argument(Argument::Max), sum = terms.argument(Argument::Sum);
  // The sum, perhaps with a sink.
  auto isTotal = [&](Expr term) {
    return term == sum || (term->is(Opcode::FAdd) && llvm::is_contained(term->args(), sum) &&
                           llvm::any_of(term->args(), isPowerOfTwo));
  };
  auto isFinite = [&](Expr term) {
    return llvm::all_of(llvm::make_first_range(realValue(term)), [&](const Monomial &atoms) {
      return atoms.size() == 1 && (atoms.front() == max ||
                                   (isLogarithm(atoms.front()) && isTotal(atoms.front()->arg(0))));
    });
  };
  // A total lies between 2^-126 and 2^126, unless the original has lost the row.
  auto isDecided = [&](Expr test, Expr tested, Expr other) {
    if (isTotal(tested) && other->is(Opcode::Const))
      return other->value <= 0x00800000 || other->value >= 0x7e800000;
    return test->is(Opcode::FCmp) &&
           (other == tested ? isTotal(tested) : other->isConst(minusInfinity) && isFinite(tested));
  };
  return Rewriter::bottomUp(terms, [&](Expr part) {
    if (part->is(Opcode::FAbs) && isTotal(part->arg(0)))
      return part->arg(0);
    bool isTest = part->is(Opcode::FCmp) || part->is(Opcode::ULt) || part->is(Opcode::SLt);
    for (unsigned i = 0; isTest && i < 2; ++i)
      if (isDecided(part, part->arg(i), part->arg(1 - i)))
        return replace(terms, part, part->arg(i), terms.constant(floatOne));
    return withPlainLogarithm(algebra, part, isTotal);
  })(function);
}

Expr recovery::ofEmptyRow(Terms &terms, Expr function, Expr maximum) {
  return Rewriter::bottomUp(terms, [&](Expr part) {
    if (part == terms.argument(Argument::Output) || part == terms.argument(Argument::Sum))
      return terms.constant(0);
    if (isLogarithm(part) && part->arg(0)->isConst(0))
      return terms.constant(minusInfinity);
    return part == terms.argument(Argument::Max) ? maximum : part;
  })(function);
}

Expr recovery::withoutRoundTrips(Algebra &algebra, Expr function) {
  Terms &terms = algebra.terms;
  Expr sum = terms.argument(Argument::Sum);
  return Rewriter(terms, [&](Expr part) -> Expr {
    if (!isPowerOfTwo(part))
      return nullptr;
    RealPoly exponent = realValue(ofSeenRow(algebra, part->arg(0)));
    bool divides = isLogOfSum(terms, exponent, -1);
    if (!divides && !isLogOfSum(terms, exponent, 1))
      return nullptr;
    Expr empty = ofEmptyRow(terms, part, terms.argument(Argument::Max));
    terms.origin = part->origin;
    return terms.select(
        terms.make(Opcode::FCmp, 1, {sum, terms.constant(0)}, unorderedNotEqual << variantShift),
        divides ? terms.make(Opcode::FApprox, 32, sum, rcpVariant << variantShift | flushBit) : sum,
        empty);
  })(function);
}
