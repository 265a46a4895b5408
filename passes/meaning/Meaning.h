// What each machine instruction does, as per-thread IR. See docs/thread-dialect.md.
#pragma once

#include "mlir/Pass/Pass.h"

namespace resass::meaning {

/// Attributes of the resulting `func.func`: the size of the parameters, and the size of a block
/// where the cubin records one.
inline constexpr llvm::StringLiteral paramBytesName = "resass.param_bytes";
inline constexpr llvm::StringLiteral threadsName = "resass.threads";

/// `--sass-to-thread`: replaces each `sass.function` by a `func.func`.
std::unique_ptr<mlir::Pass> createSassToThread();

} // namespace resass::meaning
