// Before its first product, a tile takes hundreds of dependent integer instructions: its place in
// the grid, lengths from memory, its range of keys. Nothing hides them in the math warps, while the
// producers compute most of them too, and run ahead. So the producers compute them all:
//
//   producer { for rounds { if item exists {            math { for rounds { if item exists {
//     %x = ...                                            %x = hopper.receive %ring
//     hopper.send %ring, %x                               ...
#pragma once

#include "dialects/hopper/Hopper.h"
#include "mlir/IR/IRMapping.h"

namespace resass::schedule {

/// Moves the ops that give an item's scalars to the start of its code, and returns them.
llvm::SetVector<mlir::Operation *> gatherScalars(hopper::MathOp math);

/// Lets `math` receive those scalars from their `copies` in the producer.
void relayScalars(hopper::MathOp math, const mlir::IRMapping &copies);

} // namespace resass::schedule
