#pragma once

#include "mlir/IR/Builders.h"
#include "passes/recovery/match/Attention.h"

namespace resass::recovery {

/// Writes `attention` as a `tile.kernel`, with the guards and facts that it rests on.
void emitKernel(mlir::OpBuilder &builder, Algebra &algebra, const Attention &attention,
                unsigned threads, unsigned paramBytes);

} // namespace resass::recovery
