// A float term as a product of powers, as if nothing were rounded.
#pragma once

#include "passes/recovery/symbolic/Term.h"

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

} // namespace resass::recovery
