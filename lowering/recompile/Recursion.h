#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace resass::recompile {

/// Moves the functions that `kernel` still calls into it, and marks its stack as dynamic if there
/// are any. A failure is a decline.
mlir::LogicalResult turnCallsIntoJumps(mlir::func::FuncOp kernel, mlir::SymbolTable &symbols);

} // namespace resass::recompile
