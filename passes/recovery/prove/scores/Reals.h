// A float term as a polynomial, as if nothing were rounded.
#pragma once

#include "passes/recovery/symbolic/Polynomial.h"

#include <map>

namespace resass::recovery {

using RealPoly = std::map<Monomial, double>;

RealPoly realValue(Expr term);
RealPoly realProduct(const RealPoly &a, const RealPoly &b);

/// Whether two functions differ at most in which multiplications are fused, or in adding zero.
inline bool isSameReal(Expr a, Expr b) { return a == b || realValue(a) == realValue(b); }

} // namespace resass::recovery
