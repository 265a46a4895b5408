// Single instructions that the NVVM dialect lacks.
#pragma once

#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace resass::lowering {

/// Calls the intrinsic `llvm.nvvm.<name>`.
mlir::Value callNvvm(mlir::ImplicitLocOpBuilder &b, const llvm::Twine &name, mlir::Type result,
                     mlir::ValueRange operands);

/// At the start of a loop's body, keeps ptxas from unrolling it.
void keepRolled(mlir::ImplicitLocOpBuilder &b);

/// Inline PTX. In `text`, `$0` and on are the results, the initial values of the results if they
/// are `tied`, and then the inputs.
struct Assembly {
  std::string text;
  llvm::SmallVector<mlir::Value> inputs;
  llvm::SmallVector<mlir::Type> results;
  llvm::SmallVector<mlir::Value> tied;
  /// Whether it depends on nothing but its operands, and does nothing but give its results.
  bool pure = false;

  llvm::SmallVector<mlir::Value> emit(mlir::ImplicitLocOpBuilder &b) const;
};

} // namespace resass::lowering
