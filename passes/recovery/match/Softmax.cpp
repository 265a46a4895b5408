#include "passes/recovery/match/Softmax.h"

#include "passes/recovery/symbolic/Rewrite.h"

#include <bit>
#include <cmath>

using namespace resass;
using namespace resass::recovery;

namespace {
/// A float term as if nothing were rounded.
using RealPoly = std::map<Monomial, double>;

constexpr uint64_t ex2Variant = 0, unorderedNotEqual = 13;
constexpr size_t maxRealParts = 64;
} // namespace

static RealPoly realSum(RealPoly a, const RealPoly &b) {
  for (const auto &[monomial, coefficient] : b)
    a[monomial] += coefficient;
  std::erase_if(a, [](const auto &part) { return part.second == 0; });
  return a;
}

static RealPoly realProduct(const RealPoly &a, const RealPoly &b) {
  RealPoly product;
  for (const auto &[x, xCoefficient] : a)
    for (const auto &[y, yCoefficient] : b) {
      Monomial both;
      std::ranges::merge(x, y, std::back_inserter(both), ById());
      product = realSum(std::move(product), {{both, xCoefficient * yCoefficient}});
    }
  return product;
}

static RealPoly realValue(Expr term) {
  if (term->is(Opcode::Const))
    return realSum({}, {{{}, std::bit_cast<float>(static_cast<uint32_t>(term->value))}});
  RealPoly value;
  if (!(term->uses & UsesArgument))
    return {{{term}, 1}};
  if (term->is(Opcode::FNeg))
    value = realProduct(realValue(term->arg(0)), {{{}, -1}});
  else if (term->is(Opcode::FAdd))
    value = realSum(realValue(term->arg(0)), realValue(term->arg(1)));
  else if (term->is(Opcode::FMul) || term->is(Opcode::FFma))
    value = realProduct(realValue(term->arg(0)), realValue(term->arg(1)));
  else
    return {{{term}, 1}};
  if (term->is(Opcode::FFma))
    value = realSum(std::move(value), realValue(term->arg(2)));
  return value.size() > maxRealParts ? RealPoly{{{term}, 1}} : value;
}

/// The exponent of `function` when its comparisons with -inf see a maximum of `maxBits`.
static RealPoly exponentOf(Terms &terms, Expr function, uint32_t maxBits) {
  if (!function->is(Opcode::FApprox) || function->value >> variantShift != ex2Variant)
    declineAt(function, "not-online-softmax", "A weight or a rescaling is not a power of two.");
  Expr max = terms.argument(Argument::Max);
  return realValue(Rewriter(terms, [&](Expr part) -> Expr {
    bool testsMax = part->is(Opcode::FCmp) && llvm::is_contained(part->args(), max) &&
                    llvm::is_contained(part->args(), terms.constant(minusInfinity));
    return testsMax ? replace(terms, part, max, terms.constant(maxBits)) : nullptr;
  })(function->arg(0)));
}

namespace {
struct Exponential {
  /// The c in 2^(c (operand - max)).
  RealPoly scale;
  /// Whether a maximum of -inf counts as zero, so that no NaN arises.
  bool isGuarded;
};
} // namespace

static Exponential readExponential(Terms &terms, Expr function, Argument operand) {
  Expr x = terms.argument(operand), max = terms.argument(Argument::Max);
  RealPoly exponent = exponentOf(terms, function, 0), scale;
  for (const auto &[monomial, coefficient] : exponent)
    if (std::optional<Monomial> rest = monomial.over({x}))
      scale[*rest] = coefficient;
  bool isPositive = scale.size() == 1 && std::isnormal(scale.begin()->second) &&
                    scale.begin()->second > 0 && !(scale.begin()->first.uses() & UsesArgument);
  if (!isPositive || exponent != realProduct(scale, {{{x}, 1}, {{max}, -1}}))
    declineAt(function->arg(0), "not-online-softmax",
              "An exponent is not a positive scale times the distance from the row's maximum.");
  return {scale, exponentOf(terms, function, minusInfinity) == realProduct(scale, {{{x}, 1}})};
}

static Expr addGuard(Terms &terms, Expr function) {
  Expr max = terms.argument(Argument::Max);
  terms.origin = function->origin;
  Expr seen = terms.make(Opcode::FCmp, 1, {max, terms.constant(minusInfinity)},
                         unorderedNotEqual << variantShift);
  return replace(terms, function, max, terms.select(seen, max, terms.constant(0)));
}

void recovery::matchSoftmax(Terms &terms, llvm::ArrayRef<const Step *> steps,
                            Attention &attention) {
  RealPoly scale = readExponential(terms, steps.front()->weight, Argument::Score).scale;
  auto choose = [&](Expr Step::*function, Argument operand) {
    Expr guarded = nullptr, any = nullptr;
    for (const Step *step : steps) {
      if (!(step->*function))
        continue;
      any = step->*function;
      Exponential found = readExponential(terms, any, operand);
      if (found.scale != scale)
        declineAt(any->arg(0), "not-online-softmax", "The exponents don't all have one scale.");
      if (!found.isGuarded && !step->mask.isWhole())
        declineAt(any->arg(0), "not-online-softmax",
                  "A row whose keys are all masked so far would give NaN here.");
      guarded = found.isGuarded ? any : guarded;
    }
    return guarded || !any ? guarded : addGuard(terms, any);
  };
  attention.weight = choose(&Step::weight, Argument::Score);
  attention.rescale = choose(&Step::rescale, Argument::OldMax);
  // A kernel that never takes a second step has no rescaling, but the weight is the same function.
  if (!attention.rescale)
    attention.rescale = replace(terms, attention.weight, terms.argument(Argument::Score),
                                terms.argument(Argument::OldMax));
  llvm::append_range(attention.scales, scale.begin()->first);
}
