// How the copy engine reaches a view: the map that the host makes, and the coordinates of a copy.
#pragma once

#include "dialects/hopper/Hopper.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace resass::schedule {

/// Guards that the view's rows begin at multiples of 16 bytes. `name` is for messages.
void guardAlignment(mlir::ImplicitLocOpBuilder &b, tile::ViewOp view, const std::string &name);

/// A map that copies such tiles of `view`, with its guards.
mlir::Value createTensorMap(mlir::ImplicitLocOpBuilder &b, tile::ViewOp view,
                            mlir::RankedTensorType tile, const std::string &name);

/// The same map for a few rows at a time, or null if its tile can't be copied so.
mlir::Value mapOfPieces(mlir::ImplicitLocOpBuilder &b, mlir::Value map);

/// Fills the ring's next stage with what `load` reads.
void startCopy(mlir::ImplicitLocOpBuilder &b, tile::LoadOp load, mlir::Value ring, mlir::Value map,
               mlir::Value pieces);

/// Whether the copy engine can bring such tiles of a view with a lookup.
bool hasRuns(tile::ViewOp view, mlir::RankedTensorType tile);

} // namespace resass::schedule
