// Witnesses: the source instructions that an op stands for, kept as its location.
#pragma once

#include "mlir/IR/Location.h"
#include "mlir/IR/Operation.h"
#include "support/Error.h"

#include <vector>

namespace resass {

/// The location of the instruction at byte offset `address`. It prints as `"sass":336:0`.
mlir::Location witness(mlir::MLIRContext *context, uint32_t address);

/// One location for several instructions.
mlir::Location witness(mlir::MLIRContext *context, llvm::ArrayRef<uint32_t> addresses);

/// The instructions behind `location`, sorted and without repeats.
std::vector<uint32_t> witnessAddresses(mlir::Location location);

/// The lowest of them, which is the one that a decline names.
std::optional<uint32_t> firstWitness(mlir::Location location);

/// Emits the diagnostic `declined [cause]: sentence`. Passes decline this way, because
/// exceptions must not cross MLIR's frames.
mlir::LogicalResult emitDecline(mlir::Location location, llvm::StringRef cause,
                                const llvm::Twine &sentence);
mlir::LogicalResult emitDecline(mlir::Operation *op, const Decline &decline);

/// Runs `action`. If it fails, throws its first error: as a Decline where `emitDecline` made it,
/// and otherwise as std::logic_error, a bug in resass.
void runOrThrow(mlir::MLIRContext *context, llvm::function_ref<mlir::LogicalResult()> action);

} // namespace resass
