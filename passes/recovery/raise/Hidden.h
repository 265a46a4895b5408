// A mask gives a key a score of -inf or a weight of zero, and later arithmetic passes that on.
#pragma once

#include "passes/recovery/symbolic/Term.h"

#include <optional>

namespace resass::recovery {

/// What one of its operands must be to make `term` `hidden`, if that suffices. Where another
/// operand would make NaN of it, the original's result is lost anyway. A factor of -inf must be
/// positive.
std::optional<uint32_t> hidingOperand(Expr term, unsigned place, uint32_t hidden);

/// Whether `term` is `hidden` whatever the data.
bool isAlways(Expr term, uint32_t hidden);
/// `weight` with a plain mask, if a number that stands in for an unread one makes it zero, as an
/// infinite log-sum-exp does.
Expr withoutFills(Terms &terms, Expr weight);

} // namespace resass::recovery
