#pragma once

#include "dialects/thread/Thread.h"
#include "llvm/ADT/SetVector.h"

namespace resass::tile {

enum class Axis : uint8_t { Row, Key, Feature };

/// Whether `type` is a tensor of static shape whose encoding names each axis.
bool isTile(mlir::Type type);

llvm::SmallVector<Axis, 2> axesOf(mlir::Type tile);

mlir::RankedTensorType tileType(llvm::ArrayRef<int64_t> shape, llvm::ArrayRef<Axis> axes,
                                mlir::Type elementType);

/// `value`, and all that it is computed from through operands.
llvm::SetVector<mlir::Value> sliceOf(mlir::Value value);

/// Whether the host can compute `value`: it is arithmetic on constants, parameters and the sizes
/// of the grid and block.
bool isKnownAtLaunch(mlir::Value value);

} // namespace resass::tile

#include "dialects/tile/TileDialect.h.inc"
#include "dialects/tile/TileEnums.h.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/tile/TileTypes.h.inc"

#define GET_OP_CLASSES
#include "dialects/tile/TileOps.h.inc"
