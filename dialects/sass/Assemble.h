// From the sass dialect back to a cubin.
#pragma once

#include "mlir/IR/BuiltinOps.h"

#include <vector>

namespace resass::sass {

/// Encodes the functions of a verified module into its `sass.image`. Throws InputError if they
/// don't fit together, and Decline for an edit whose consequences can't all be followed.
std::vector<uint8_t> assemble(mlir::ModuleOp module);

} // namespace resass::sass
