// A GPU has no instruction that divides integers. This finds the divisions in what compilers write.
#pragma once

#include "passes/recovery/symbolic/Algebra.h"
#include "passes/recovery/symbolic/Rewrite.h"

namespace resass::recovery {

/// The values of an SDiv that stands for a compiler's code, and is known to give the quotient or
/// the remainder only for a positive divisor and a dividend from 0 on. No program may keep one.
constexpr uint64_t pageQuotient = 1, pageRemainder = 2;

inline bool isPageQuotient(Expr term) {
  return term->is(Opcode::SDiv) && term->value == pageQuotient;
}

struct Division {
  /// Where the dividend is from 0 to this and the divisor from 1, the code gives the true result.
  static constexpr int64_t limit = 1 << 28;

  Expr dividend, divisor;
  bool isRemainder;
};

/// What `term` is, if it divides by a variable: through a reciprocal, and two corrections.
std::optional<Division> divisionOf(Algebra &algebra, Expr term);

/// If `term` divides sizes or a step's position by a parameter, the plain quotient or remainder.
/// That takes plain sizes, which are asked for where they lack.
Expr withPlainDivisor(Algebra &algebra, Expr term);
/// If `term` divides a length in memory by what the host knows, the quotient as a sealed word.
Expr withSealedShare(Algebra &algebra, Expr term);
/// If `term` multiplies by a constant's reciprocal, the division that it equals.
Expr withQuotient(Algebra &algebra, Expr term);
/// If `term` shifts or masks a block's position by a parameter, the product, quotient or remainder.
Expr withoutShift(Algebra &algebra, Expr term);
/// `withQuotient` throughout a term.
Rewriter findingQuotients(Algebra &algebra);

} // namespace resass::recovery
