// Changes the sizes of the row and key axes. The tile dialect promises that no result depends on
// them, so only types change; this pass is also where unsupported shapes are declined.

#include "dialects/support/Witness.h"
#include "passes/schedule/Integer.h"
#include "passes/schedule/Passes.h"

namespace resass::schedule {
#define GEN_PASS_DEF_RETILE
#include "passes/schedule/Passes.h.inc"
} // namespace resass::schedule

using namespace mlir;
using namespace resass;
using namespace resass::schedule;

/// Registers hold tiles by rows. A tile of keys exists only in shared memory, as a factor.
static LogicalResult checkPlacement(Value value) {
  auto type = cast<RankedTensorType>(value.getType());
  if (tile::axesOf(type).front() != tile::Axis::Row) {
    if (!value.getDefiningOp<tile::LoadOp>() ||
        !llvm::all_of(value.getUsers(), llvm::IsaPred<tile::ContractOp>))
      return emitDecline(value.getLoc(), "tile-shape",
                         "a tile of keys is used other than as a factor of a product");
    if (!hopper::StageLayout::exists(type))
      return emitDecline(value.getLoc(), "tile-shape",
                         "a factor is not of 16-bit floats, or its width is not a multiple of 16 "
                         "up to 256");
  } else if (type.getRank() == 2 && type.getDimSize(1) % hopper::quadColumns != 0) {
    return emitDecline(value.getLoc(), "tile-shape", "a tile's width is not a multiple of 8");
  }
  // Only the loop promises that the number of keys at a time doesn't matter.
  Operation *source = value.getDefiningOp();
  if (llvm::is_contained(tile::axesOf(type), tile::Axis::Key) &&
      !(source && source->getParentOfType<tile::LoopOp>()))
    return emitDecline(value.getLoc(), "loop-shape", "a tile with keys outlives one step");
  return success();
}

/// The last new tile may reach past the original's grid, whose rows alone were written.
static void clipStoresToGrid(tile::KernelOp kernel) {
  kernel.walk([&](tile::ViewOp view) {
    if (llvm::none_of(view->getUsers(), llvm::IsaPred<tile::StoreOp>))
      return;
    ImplicitLocOpBuilder b(view.getLoc(), view);
    Integer blocks(b, b.create<tile::GridDimOp>(kernel.getRowAxis()));
    view.getRowsMutable().assign((blocks * kernel.getBlockRows()).min(view.getRows()));
  });
}

static LogicalResult retileKernel(tile::KernelOp kernel, int rows, int keys) {
  if (kernel.getBlockRows() % rows != 0)
    clipStoresToGrid(kernel);
  kernel.setTileRows(rows);

  SmallVector<Value> tiles;
  kernel.walk([&](Operation *op) {
    llvm::append_range(tiles, op->getResults());
    if (auto loop = dyn_cast<tile::LoopOp>(op)) {
      loop.setStep(keys);
      llvm::append_range(tiles, loop.getBody()->getArguments());
    }
  });
  llvm::erase_if(tiles, [](Value value) { return !tile::isTile(value.getType()); });

  for (Value value : tiles) {
    auto type = cast<RankedTensorType>(value.getType());
    SmallVector<int64_t> shape(type.getShape());
    for (auto [axis, size] : llvm::zip(tile::axesOf(type), shape))
      if (axis != tile::Axis::Feature)
        size = axis == tile::Axis::Row ? rows : keys;
    value.setType(tile::tileType(shape, tile::axesOf(type), type.getElementType()));
  }
  return success(llvm::all_of(tiles, [](Value value) { return succeeded(checkPlacement(value)); }));
}

namespace {
struct RetilePass : schedule::impl::RetileBase<RetilePass> {
  using Base::Base;

  void runOnOperation() override {
    auto fits = [](int size, int unit) {
      return size > 0 && size % unit == 0 && size <= hopper::maxTileSide;
    };
    auto run = [&](tile::KernelOp kernel) {
      if (!fits(rows, hopper::warpgroupRows) || !fits(keys, hopper::productDepth))
        return emitDecline(kernel.getLoc(), "tile-shape",
                           "rows must be a multiple of 64 and keys of 16, both up to 256");
      return retileKernel(kernel, rows, keys);
    };
    if (failed(forEachKernel<tile::KernelOp>(getOperation(), run)))
      signalPassFailure();
  }
};
} // namespace
