// A step may multiply into zeros, and add a function of that product to the sum, as where each
// block of keys has scales of its own. Such an addition is an update.
#pragma once

#include "passes/recovery/symbolic/Term.h"

namespace resass::recovery {

/// If `term` is an update, the place of the operand that is the sum so far.
std::optional<unsigned> placeOfSum(Expr term);

} // namespace resass::recovery
