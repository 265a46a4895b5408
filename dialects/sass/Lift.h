// From machine code to the sass dialect.
#pragma once

#include "dialects/sass/Sass.h"
#include "lifter/container/Cubin.h"
#include "mlir/IR/BuiltinOps.h"

namespace resass::sass {

/// A module that holds one `sass.function` and nothing of the image around it. Loads the dialect.
/// Throws Decline for an unsupported architecture or an unknown instruction.
mlir::OwningOpRef<mlir::ModuleOp> liftFunction(mlir::MLIRContext *context, const Cubin &cubin,
                                               const Function &function);

/// A module from which `assemble` can rebuild the cubin. It holds every function, or `only` that
/// one, in which case the others stay data.
mlir::OwningOpRef<mlir::ModuleOp> liftImage(mlir::MLIRContext *context, const Cubin &cubin,
                                            const Function *only = nullptr);

/// A module that holds `functions`, and the image without the code of the others.
mlir::OwningOpRef<mlir::ModuleOp> liftWithData(mlir::MLIRContext *context, const Cubin &cubin,
                                               llvm::ArrayRef<const Function *> functions);

} // namespace resass::sass
