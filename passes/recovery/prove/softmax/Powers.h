// A float term as a product of powers or as a logarithm, as if nothing were rounded.
#pragma once

#include "passes/recovery/symbolic/Algebra.h"

#include <map>

namespace resass::recovery {

struct Powers {
  /// Takes multiplications and reciprocals apart.
  explicit Powers(Expr term);

  Powers &multiply(const Powers &other, int power = 1);
  bool operator==(const Powers &) const = default;

  double constant = 1;
  std::map<Expr, int, ById> factors;
  /// A division first scales both its operands if the divisor is extreme. These are the conditions,
  /// with what they multiply by.
  std::map<Expr, double, ById> scalings;
};

/// How far a constant such as ln 2, or a library's polynomial, may be from what it stands for.
constexpr double roundingSlack = 3e-7;

constexpr uint64_t lg2Variant = 1;

inline bool isPowerOfTwo(Expr term) {
  return term->is(Opcode::FApprox) && term->value >> variantShift == ex2Variant;
}

inline bool isLogarithm(Expr term) {
  return term->is(Opcode::FApprox) && term->value >> variantShift == lg2Variant;
}

/// A library takes a logarithm as a number's exponent plus a polynomial of its mantissa. Gives such
/// a `term` as a multiple of `lg2`, if the number is positive and normal, and any other as it is.
Expr withPlainLogarithm(Algebra &algebra, Expr term, llvm::function_ref<bool(Expr)> isPositive);

} // namespace resass::recovery
