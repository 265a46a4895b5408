// Modules of the sass dialect as files of text.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "support/Bytes.h"

namespace resass::sass {

/// Throws std::logic_error if the module doesn't verify.
std::string printModule(mlir::ModuleOp module);

/// The UTF-8 text of a file that may have a byte order mark. Throws InputError.
std::string plainText(Bytes file);

/// Parses and verifies. Throws InputError with the first diagnostic and its line.
mlir::OwningOpRef<mlir::ModuleOp> parseModule(mlir::MLIRContext *context, Bytes file);

} // namespace resass::sass
