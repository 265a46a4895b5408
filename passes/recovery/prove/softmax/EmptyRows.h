// An original that doesn't guard against a maximum of -inf turns the sums of a row that sees no key
// into NaN, if the row's block takes a step at all. The conversion's stay zero, so its outputs put
// the NaN in.
#pragma once

#include "passes/recovery/symbolic/Term.h"

namespace resass::recovery {

/// An output's `function` with NaN for the sums of such a row, where its block `takesSteps`.
Expr withSpoiledSums(Terms &terms, Expr function, Expr takesSteps, Expr initialSum);

} // namespace resass::recovery
