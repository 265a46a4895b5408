// A subroutine takes and gives whole sets of registers, most of which it merely keeps. Only
// inlining shows which.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace resass::meaning {

/// Replaces each call to a function with a body by that body, unless it is among `kept`. A failure
/// is a decline.
mlir::LogicalResult inlineCalls(mlir::func::FuncOp function,
                                const llvm::DenseSet<mlir::Operation *> &kept = {});

} // namespace resass::meaning
