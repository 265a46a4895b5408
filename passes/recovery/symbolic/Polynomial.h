// Polynomials over terms, with coefficients modulo 2^64.
#pragma once

#include "passes/recovery/symbolic/Term.h"
#include "llvm/ADT/SmallVector.h"

#include <compare>

namespace resass::recovery {

/// A product of atoms, sorted by id. An atom is a term that the algebra doesn't look into. It
/// stands for the term's signed value, or for 0 or 1 if it is a condition.
struct Monomial : llvm::SmallVector<Expr, 3> {
  using SmallVector::SmallVector;
  Monomial() = default;
  /// The vector's own copy takes two calls, and copies are most of the work on polynomials.
  Monomial(const Monomial &other) : Monomial() {
    for (Expr atom : other)
      push_back(atom);
  }
  Monomial &operator=(const Monomial &) = default;

  std::strong_ordering operator<=>(const Monomial &other) const {
    return std::lexicographical_compare_three_way(
        begin(), end(), other.begin(), other.end(),
        [](Expr a, Expr b) { return a == b ? std::strong_ordering::equal : a->id <=> b->id; });
  }
  bool operator==(const Monomial &other) const {
    return std::ranges::equal(*this, other, [](Expr a, Expr b) { return a == b; });
  }
  uint16_t uses() const;
  /// The other factor, if `divisor` divides this.
  std::optional<Monomial> over(const Monomial &divisor) const;
};

class Poly {
public:
  struct Part {
    Monomial monomial;
    int64_t coefficient;
    std::strong_ordering operator<=>(const Part &) const = default;
  };

  Poly(int64_t constant = 0) : offset(constant) {}
  Poly(const Monomial &monomial, int64_t coefficient);
  static Poly atom(Expr term) { return Poly(Monomial{term}, 1); }

  /// The parts with at least one atom, sorted.
  const std::vector<Part> &parts() const { return variable; }
  int64_t constant() const { return offset; }
  bool isConstant() const { return variable.empty(); }
  Poly withoutConstant() const { return *this - offset; }
  int64_t coefficient(const Monomial &monomial) const;
  /// What multiplies `atom`.
  Poly cofactor(Expr atom) const;
  uint16_t uses() const;

  /// The polynomial with each atom replaced by what `rule` gives for it, if anything.
  Poly substitute(llvm::function_ref<std::optional<Poly>(Expr)> rule) const;
  /// The quotient, if `divisor` divides every coefficient and the constant.
  std::optional<Poly> over(int64_t divisor) const;
  /// The same value modulo 2^32, with the smallest coefficients.
  Poly asWord() const;

  friend Poly operator+(const Poly &a, const Poly &b) { return a.plusMultiple(b, 1); }
  friend Poly operator*(const Poly &a, const Poly &b);
  friend Poly operator-(const Poly &a, const Poly &b) { return a.plusMultiple(b, -1); }
  Poly &operator+=(const Poly &other) { return *this = *this + other; }
  std::strong_ordering operator<=>(const Poly &) const = default;

private:
  Poly plusMultiple(const Poly &other, int64_t sign) const;
  bool isAtom(Expr term) const {
    return !offset && variable.size() == 1 && variable.front() == Part{{term}, 1};
  }

  std::vector<Part> variable;
  int64_t offset = 0;
};

/// The pointer parameter in an address, or null.
inline Expr pointerOf(const Poly &address) {
  for (const Poly::Part &part : address.parts())
    if (part.coefficient == 1 && part.monomial.size() == 1 && part.monomial.front()->width == 64)
      return part.monomial.front();
  return nullptr;
}

} // namespace resass::recovery
