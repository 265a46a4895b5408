// Declines, from data flow alone, the kernels that are some other well-known thing. Symbolic
// execution would decline them too, but later, and for a symptom.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace resass::recovery {

/// `function` is a kernel's per-thread IR. Throws Decline.
void triage(mlir::func::FuncOp function);

} // namespace resass::recovery
