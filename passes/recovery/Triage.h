// Declines, from data flow alone, the kernels that are some other well-known thing. Symbolic
// execution would decline them too, but later, and for a symptom.
#pragma once

#include "dialects/support/Witness.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace resass::recovery {

/// `function` is a kernel's per-thread IR. Throws Decline. Returns the decline that tells a user
/// most should recovery fail, if the kernel is of a kind of which only some convert.
std::optional<Decline> triage(mlir::func::FuncOp function);

} // namespace resass::recovery
