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

  std::strong_ordering operator<=>(const Monomial &other) const;
  bool operator==(const Monomial &other) const { return SmallVector::operator==(other); }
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
  uint16_t uses() const;

  /// The polynomial with each atom replaced by what `rule` gives for it.
  Poly substitute(llvm::function_ref<Poly(Expr)> rule) const;
  /// The quotient, if `divisor` divides every coefficient and the constant.
  std::optional<Poly> over(int64_t divisor) const;
  /// The same value modulo 2^32, with the smallest coefficients.
  Poly asWord() const;

  friend Poly operator+(const Poly &a, const Poly &b);
  friend Poly operator*(const Poly &a, const Poly &b);
  friend Poly operator-(const Poly &a, const Poly &b) { return a + b * -1; }
  Poly &operator+=(const Poly &other) { return *this = *this + other; }
  std::strong_ordering operator<=>(const Poly &) const = default;

private:
  bool isAtom(Expr term) const {
    return !offset && variable.size() == 1 && variable.front() == Part{{term}, 1};
  }

  std::vector<Part> variable;
  int64_t offset = 0;
};

} // namespace resass::recovery
