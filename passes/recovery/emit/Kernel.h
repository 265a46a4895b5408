#pragma once

#include "mlir/IR/Builders.h"
#include "passes/recovery/BlockShape.h"
#include "passes/recovery/prove/Program.h"

namespace resass::recovery {

/// Writes `program` as a `tile.kernel`, with the guards and facts that it rests on.
void emitKernel(mlir::OpBuilder &builder, Algebra &algebra, const TileProgram &program,
                BlockShape block, unsigned paramBytes);

} // namespace resass::recovery
