// The checks of a whole function. docs/reference/sass-syntax.md says what each one rejects.
#pragma once

#include "dialects/sass/Sass.h"
#include "lifter/flow/Scoreboards.h"

namespace resass::sass {

/// Every value is still in its register wherever it is used.
mlir::LogicalResult verifyRegisters(FunctionOp function);

/// Calls `visit` for each instruction that reads a result without waiting for it.
void forEachHazard(FunctionOp function,
                   llvm::function_ref<void(InstructionOp, const flow::Hazard &)> visit);

} // namespace resass::sass
