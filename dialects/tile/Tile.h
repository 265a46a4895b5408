#pragma once

#include "dialects/thread/Thread.h"
#include "dialects/tile/Axis.h"
#include "llvm/ADT/SetVector.h"

namespace resass::tile {

/// Whether `type` is a tensor of static shape whose encoding names each axis.
bool isTile(mlir::Type type);

llvm::SmallVector<Axis, 2> axesOf(mlir::Type tile);

llvm::StringRef nameOf(Axis axis);

/// Where `axis` is among those of `tile`.
std::optional<unsigned> dimensionOf(mlir::Type tile, Axis axis);

/// The tile's size along `axis`, or 1 if it lacks that.
int64_t sizeOf(mlir::Type tile, Axis axis);

mlir::RankedTensorType tileType(llvm::ArrayRef<int64_t> shape, llvm::ArrayRef<Axis> axes,
                                mlir::Type elementType);

/// `values`, and all that they are computed from through operands.
llvm::SetVector<mlir::Value> sliceOf(mlir::ValueRange values);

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

namespace resass::tile {

/// A block's place in a kernel's grid, or the size of that.
using Position = std::array<uint32_t, 8>;

/// The kernel's own grid, or null if that is the original's.
GridOp gridOf(KernelOp kernel);

/// The number of blocks along an axis of the kernel's grid. It is valid after the `tile.grid`.
mlir::Value gridSize(mlir::OpBuilder &builder, KernelOp kernel, unsigned axis);

/// Whether the kernel carries a maximum, as an online softmax does.
bool hasSoftmax(KernelOp kernel);

/// The grid's axes besides those of rows and columns, in rising order.
llvm::SmallVector<unsigned, 4> planeAxes(KernelOp kernel);

/// Each point of those axes, in a grid of this size.
std::vector<Position> planesOf(KernelOp kernel, Position size);

/// A load or a store, by the axes of its tile. It has no extent or start along its features.
struct Access {
  explicit Access(LoadOp load);
  explicit Access(StoreOp store);

  bool has(Axis axis) const { return llvm::is_contained(axes, axis); }
  mlir::OpOperand &start(Axis axis) const {
    return op->getOpOperand(firstStart + (axis != axes[0]));
  }
  /// Null if the view has no bound there.
  mlir::Value extent(Axis axis) const;
  /// Null if the rows along the first axis lie in order.
  LookupOp lookup() const;
  /// Gives the access a view of its own, made at `builder`, that ends at `end` or earlier.
  void clip(mlir::OpBuilder &builder, Axis axis, mlir::Value end);
  /// How many neighbours along `axis` share an element.
  int64_t repeats(Axis axis) const;

  mlir::Operation *op;
  mutable ViewOp view;
  mlir::RankedTensorType tile;
  llvm::SmallVector<Axis, 2> axes;

private:
  unsigned firstStart;
};

/// Whether a tile reads only those elements of `load` that it stores, if the two begin at one
/// address and have one stride. It has then read them before it stores.
bool mayBeInPlace(const Access &load, const Access &store);

/// Whether a word is used only as a real number, and so is no size or index.
bool isReal(ScalarLoadOp word);

/// Whether a product sums over rows.
bool sumsRows(ContractOp product);

/// Whether each tile must be made of whole blocks of the original. More shares of a sum over rows
/// would be rounded more often, and might no longer add up in one order. And a block may store over
/// a page that it has read, which no test finds in time.
bool needsWholeBlocks(KernelOp kernel);
/// What divides the rows of all blocks that its stores shuffle. Zero if there are none.
int64_t shuffledRows(KernelOp kernel);
/// A multiple of this is where each step must begin, so that it holds all the keys that share a
/// draw. Zero if the kernel draws nothing.
int64_t drawnKeys(KernelOp kernel);
/// Whether it makes keys or values out of one tile, as from a cache in fp8.
bool convertsFactor(MapOp map);
bool hasPages(KernelOp kernel);
/// Whether those are blocks that a list names. Each plane is then one block of rows.
bool walksLists(KernelOp kernel);

/// The axis that a product sums over, if its types fit each other.
std::optional<Axis> summedAxis(mlir::Type lhs, mlir::Type rhs, mlir::Type result);

} // namespace resass::tile
