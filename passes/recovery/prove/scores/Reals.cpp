#include "passes/recovery/prove/scores/Reals.h"

#include <bit>

using namespace resass;
using namespace resass::recovery;

static constexpr size_t maxRealParts = 64;

static RealPoly realSum(RealPoly a, const RealPoly &b) {
  for (const auto &[monomial, coefficient] : b)
    a[monomial] += coefficient;
  std::erase_if(a, [](const auto &part) { return part.second == 0; });
  return a;
}

RealPoly recovery::realProduct(const RealPoly &a, const RealPoly &b) {
  RealPoly product;
  for (const auto &[x, xCoefficient] : a)
    for (const auto &[y, yCoefficient] : b) {
      Monomial both;
      std::ranges::merge(x, y, std::back_inserter(both), ById());
      product = realSum(std::move(product), {{both, xCoefficient * yCoefficient}});
    }
  return product;
}

RealPoly recovery::realValue(Expr term) {
  if (term->is(Opcode::Const))
    return realSum({}, {{{}, std::bit_cast<float>(static_cast<uint32_t>(term->value))}});
  RealPoly value;
  // What depends on no argument stays an atom, but for its sign.
  if (!(term->uses & UsesArgument) && !term->is(Opcode::FNeg))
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
