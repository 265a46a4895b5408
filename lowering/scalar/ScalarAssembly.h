// The scalar thread ops for which LLVM has no intrinsic, each as one instruction of PTX.
#pragma once

#include "dialects/thread/Thread.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace resass::lowering {

/// The value of `op`. If PTX can't say it, the result is null and the op stays.
mlir::Value scalarAssembly(mlir::ImplicitLocOpBuilder &b, mlir::Operation *op);

/// Whether both halves come from equal `thread.convert`s, which one instruction does together.
bool packsConversions(thread::PackOp pack);

/// As in ".f16x2". An integer is signed only if its type says so.
std::string ptxType(mlir::Type type);

} // namespace resass::lowering
