// A weight is never negative, so a kernel may note in its sign whether it is dropped.
#pragma once

#include "passes/recovery/symbolic/Rewrite.h"

namespace resass::recovery {

/// Asks the condition that set such a sign, in place of the sign. That changes only the sign of a
/// zero, and results that are not finite.
Rewriter readingSigns(Terms &terms);

} // namespace resass::recovery
