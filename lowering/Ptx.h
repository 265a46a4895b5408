// From the LLVM and NVVM dialects to PTX.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace resass::lowering {

/// Optimizes `module` with LLVM and prints it as PTX for sm_90a.
std::string emitPtx(mlir::ModuleOp module);

} // namespace resass::lowering
