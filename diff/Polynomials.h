// Integer arithmetic in a normal form, so that other spellings of a value are equal.
#pragma once

#include "diff/Hash.h"

#include <optional>
#include <unordered_map>
#include <vector>

namespace resass::diff {

/// The hash of an expression's normal form. Any other hash stands for an unknown value.
using Term = Hash;

/// Sums and products modulo a power of two.
class Polynomials {
public:
  explicit Polynomials(unsigned bits) : mask(UINT64_MAX >> (64 - bits)) {}

  Term constant(uint64_t value);
  std::optional<uint64_t> asConstant(Term term) const;
  /// What is added to the rest of the term whatever its inputs are.
  uint64_t offsetOf(Term term) const;
  /// A power of two of which it is always a multiple.
  uint64_t alignmentOf(Term term) const;

  Term add(Term a, Term b);
  Term multiply(Term a, Term b);
  Term scale(Term a, uint64_t factor) { return multiply(a, constant(factor)); }
  Term negate(Term a) { return scale(a, mask); }
  Term invert(Term a) { return add(negate(a), constant(mask)); }

protected:
  /// Products of unknowns with their factors, sorted, and none of them zero.
  using Sum = std::vector<std::pair<Hash, uint64_t>>;
  /// The product of nothing.
  static constexpr Hash one = 0;

  Sum sumOf(Term term) const;
  /// What the sum of these multiples has above the last place, if each term counts without a sign.
  Term excess(const std::vector<std::pair<Term, uint64_t>> &multiples);
  /// Of a term and its inverse, exactly one is.
  bool isInverted(Term term) const;

private:
  Term intern(Sum sum);

  uint64_t mask;
  std::unordered_map<Term, Sum> sums;
  std::unordered_map<uint64_t, Term> constants;
};

} // namespace resass::diff
