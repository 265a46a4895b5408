// A normal form for conditions on indices.
#pragma once

#include "passes/recovery/symbolic/Algebra.h"

#include <map>

namespace resass::recovery {

struct Conjunction {
  /// Each says `key + value >= 0`, where the key has no constant part.
  std::map<Poly, int64_t> inequalities;
  /// Conditions of any other form.
  std::set<Expr, ById> others;

  bool operator==(const Conjunction &) const = default;
};

/// With `whole`, a bound by a minimum or maximum becomes two, unless that atom occurs in `whole`.
Conjunction toConjunction(Algebra &algebra, Expr condition, const Poly *whole = nullptr);

/// `a || b` as one conjunction, if one of them begins just where the other ends. Otherwise null.
Expr joinAdjacent(Algebra &algebra, Expr a, Expr b);

/// How many n >= 0 satisfy `step * n <= limit`. The term is zero or less if none does.
Expr countWithin(Algebra &algebra, const Poly &limit, int64_t step);

/// Whether a condition holds for all outcomes of the few comparisons that it is made of.
bool isTautology(Expr condition);

} // namespace resass::recovery
