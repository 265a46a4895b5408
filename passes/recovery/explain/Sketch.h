// What the rules make of a kernel for which no proof holds.
#pragma once

#include "mlir/IR/MLIRContext.h"
#include "passes/recovery/prove/Prove.h"

namespace resass::recovery {

/// The tiles of one block on its longest path, in the original's steps, as one equation each.
std::string sketch(mlir::MLIRContext *context, Raised &raised);

} // namespace resass::recovery
