// Compilers branch to slow paths for values that no launch has, such as a dividend above 2^32.
#pragma once

#include "mlir/IR/Region.h"

namespace resass::recovery {

/// Where a branch leads into plain arithmetic that recovery can't follow, a `cf.assert` that it is
/// not taken replaces it. The assertion has the location of the op that has no term.
void bypassSlowPaths(mlir::Region &body);

/// Spells a conversion that makes negative numbers zero as a select and a plain one.
void spellOutClamps(mlir::Region &body);

} // namespace resass::recovery
