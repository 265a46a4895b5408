// Compilers guard an exponential and a division against numbers at the ends of fp32's range, which
// doubles a sigmoid's instructions. This drops the guards that can't show in the result.
#pragma once

#include "passes/recovery/symbolic/Term.h"

namespace resass::recovery {

/// If the result `isRoundedToHalf`, whatever is below 2^-126 is lost there.
Expr withoutIdleGuards(Terms &terms, Expr function, bool isRoundedToHalf);

} // namespace resass::recovery
