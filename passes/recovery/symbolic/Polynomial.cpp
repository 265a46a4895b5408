#include "passes/recovery/symbolic/Polynomial.h"

#include "support/Error.h"
#include "llvm/ADT/STLExtras.h"

using namespace resass;
using namespace resass::recovery;

static constexpr size_t maxProductParts = 1 << 14;

static int64_t wrappingSum(int64_t a, int64_t b) { return static_cast<uint64_t>(a) + b; }
static int64_t wrappingProduct(int64_t a, int64_t b) { return static_cast<uint64_t>(a) * b; }

uint16_t Monomial::uses() const {
  uint16_t all = 0;
  for (Expr atom : *this)
    all |= atom->uses;
  return all;
}

std::optional<Monomial> Monomial::over(const Monomial &divisor) const {
  Monomial rest;
  std::set_difference(begin(), end(), divisor.begin(), divisor.end(), std::back_inserter(rest),
                      ById());
  return rest.size() + divisor.size() == size() ? std::optional(rest) : std::nullopt;
}

static Monomial times(const Monomial &a, const Monomial &b) {
  Monomial product;
  std::merge(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(product), ById());
  auto sameCondition = [](Expr x, Expr y) { return x == y && x->width == 1; };
  product.erase(llvm::unique(product, sameCondition), product.end());
  return product;
}

Poly::Poly(const Monomial &monomial, int64_t coefficient) {
  if (monomial.empty())
    offset = coefficient;
  else if (coefficient)
    variable.emplace_back(monomial, coefficient);
}

int64_t Poly::coefficient(const Monomial &monomial) const {
  for (const Part &part : variable)
    if (part.monomial == monomial)
      return part.coefficient;
  return monomial.empty() ? offset : 0;
}

Poly Poly::cofactor(Expr atom) const {
  Poly factor;
  for (const Part &part : variable)
    if (std::optional<Monomial> rest = part.monomial.over({atom}))
      factor += Poly(*rest, part.coefficient);
  return factor;
}

uint16_t Poly::uses() const {
  uint16_t all = 0;
  for (const Part &part : variable)
    all |= part.monomial.uses();
  return all;
}

Poly Poly::substitute(llvm::function_ref<std::optional<Poly>(Expr)> rule) const {
  Poly kept = offset, changed;
  kept.variable.reserve(variable.size());
  llvm::SmallVector<std::optional<Poly>, 3> factors;
  for (const Part &part : variable) {
    factors.clear();
    bool isKept = true;
    for (Expr atom : part.monomial)
      if (const std::optional<Poly> &factor = factors.emplace_back(rule(atom)))
        isKept &= factor->isAtom(atom);
    if (isKept) {
      kept.variable.push_back(part);
      continue;
    }
    Poly product = part.coefficient;
    for (auto [old, factor] : llvm::zip(part.monomial, factors))
      product = factor ? product * *factor : product * atom(old);
    changed += product;
  }
  if (changed == 0)
    return kept;
  return kept + changed;
}

std::optional<Poly> Poly::over(int64_t divisor) const {
  Poly quotient = *this;
  bool divides = offset % divisor == 0;
  quotient.offset /= divisor;
  for (Part &part : quotient.variable) {
    divides &= part.coefficient % divisor == 0;
    part.coefficient /= divisor;
  }
  return divides ? std::optional(quotient) : std::nullopt;
}

Poly Poly::asWord() const {
  Poly word = static_cast<int32_t>(offset);
  word.variable.reserve(variable.size());
  for (const Part &part : variable)
    if (auto low = static_cast<int32_t>(part.coefficient))
      word.variable.emplace_back(part.monomial, low);
  return word;
}

Poly Poly::plusMultiple(const Poly &other, int64_t sign) const {
  Poly sum = wrappingSum(offset, wrappingProduct(other.offset, sign));
  sum.variable.reserve(variable.size() + other.variable.size());
  auto own = variable.begin();
  for (const Part &part : other.variable) {
    while (own != variable.end() && own->monomial < part.monomial)
      sum.variable.push_back(*own++);
    int64_t coefficient = wrappingProduct(part.coefficient, sign);
    if (own != variable.end() && own->monomial == part.monomial)
      coefficient = wrappingSum(coefficient, own++->coefficient);
    if (coefficient)
      sum.variable.emplace_back(part.monomial, coefficient);
  }
  sum.variable.insert(sum.variable.end(), own, variable.end());
  return sum;
}

namespace resass::recovery {

Poly operator*(const Poly &a, const Poly &b) {
  if (b.isConstant()) {
    Poly scaled = wrappingProduct(a.offset, b.offset);
    scaled.variable.reserve(a.variable.size());
    for (const Poly::Part &part : a.variable)
      if (int64_t coefficient = wrappingProduct(part.coefficient, b.offset))
        scaled.variable.emplace_back(part.monomial, coefficient);
    return scaled;
  }
  if (a.isConstant())
    return b * a;
  if (a.variable.size() * b.variable.size() > maxProductParts)
    throw Decline("too-large", "The kernel's index arithmetic is too involved to follow.",
                  b.variable.back().monomial.back()->origin);
  Poly product = b.offset ? a * b.offset : 0;
  if (a.offset)
    product += b.withoutConstant() * a.offset;
  for (const Poly::Part &x : a.variable)
    for (const Poly::Part &y : b.variable)
      product += Poly(times(x.monomial, y.monomial), wrappingProduct(x.coefficient, y.coefficient));
  return product;
}

} // namespace resass::recovery
