// Changes the sizes of the row, column and key axes. The tile dialect promises that no result
// depends on them, so little but types changes; this pass is also where unsupported shapes are
// declined.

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

static LogicalResult checkFactors(tile::ContractOp product) {
  auto decline = [&](const char *why) { return emitDecline(product.getLoc(), "tile-shape", why); };
  RankedTensorType lhs = product.getLhs().getType(), rhs = product.getRhs().getType();
  tile::Axis summed = tile::summedAxis(lhs, rhs, product.getType()).value();
  auto isCopied = [](Value factor) {
    auto load = factor.getDefiningOp<tile::LoadOp>();
    return load && !load.getRepeats();
  };
  if (!tile::dimensionOf(lhs, tile::Axis::Row))
    return decline("a product doesn't keep the rows of its first factor");
  if (!hopper::StageLayout::isFactor(rhs, summed))
    return decline("a factor is not of 16-bit floats or of bytes along the sum, or its width is "
                   "not a multiple of 32 bytes, up to 256 elements");
  auto map = product.getRhs().getDefiningOp<tile::MapOp>();
  if (!isCopied(map && tile::convertsFactor(map) ? map.getOperand(0) : Value(product.getRhs())))
    return decline("a product's second factor doesn't come straight from memory");
  if (lhs.getElementTypeBitWidth() == 8 && !isCopied(product.getLhs()))
    return decline("a factor of bytes doesn't come straight from memory");
  return success();
}

/// Registers hold tiles by rows. Any other matrix exists only in shared memory, as a factor, or is
/// left to `share-row-sums`.
static LogicalResult checkPlacement(Value value) {
  auto type = cast<RankedTensorType>(value.getType());
  Value summand = value;
  if (auto map = value.getDefiningOp<tile::MapOp>(); map && map.getNumOperands() == 1)
    summand = map.getOperand(0);
  if (auto product = summand.getDefiningOp<tile::ContractOp>(); product && tile::sumsRows(product))
    return success();
  if (type.getRank() == 2 && !tile::dimensionOf(type, tile::Axis::Row)) {
    auto isConversion = [](Operation *op) {
      auto map = dyn_cast_if_present<tile::MapOp>(op);
      return map && tile::convertsFactor(map);
    };
    bool isUsed = llvm::all_of(value.getUsers(), llvm::IsaPred<tile::ContractOp>) ||
                  (value.hasOneUse() && isConversion(*value.user_begin()));
    if (!(value.getDefiningOp<tile::LoadOp>() && isUsed) && !isConversion(value.getDefiningOp()))
      return emitDecline(value.getLoc(), "tile-shape",
                         "a tile of keys is used other than as a factor of a product");
  } else if (type.getRank() == 2 && hopper::widthOf(type) % hopper::quadColumns != 0) {
    return emitDecline(value.getLoc(), "tile-shape", "a tile's width is not a multiple of 8");
  }
  // Only the loop promises that the number of keys at a time doesn't matter.
  Operation *source = value.getDefiningOp();
  if (tile::dimensionOf(type, tile::Axis::Key) &&
      !(source && source->getParentOfType<tile::LoopOp>()))
    return emitDecline(value.getLoc(), "loop-shape", "a tile with keys outlives one step");
  if (auto load = dyn_cast_or_null<tile::LoadOp>(source))
    for (auto [dimension, size] : llvm::enumerate(type.getShape()))
      if (size % load.getRepeat(dimension) && load.getRepeat(dimension) % size)
        return emitDecline(value.getLoc(), "tile-shape", "a step would end within a group of keys");
  auto product = dyn_cast_or_null<tile::ContractOp>(source);
  return product ? checkFactors(product) : success();
}

/// The last new tile may reach past the original's grid, whose tiles alone were written.
static void clipStoresToGrid(tile::KernelOp kernel, tile::Axis axis, unsigned along, int64_t size) {
  kernel.walk([&](tile::StoreOp store) {
    ImplicitLocOpBuilder b(store.getView().getLoc(), store);
    b.setInsertionPointAfterValue(store.getView());
    if (tile::Access access(store); access.has(axis))
      access.clip(b, axis, Integer(b, tile::gridSize(b, kernel, along)) * size);
  });
}

/// Reads a line of a table as a vector, through a view that each step makes for itself.
static void loadAsVector(tile::LineOp line) {
  tile::Access table(line.getInput().getDefiningOp<tile::LoadOp>());
  tile::ViewOp view = table.view;
  tile::Axis along = tile::axesOf(line.getType()).front();
  ImplicitLocOpBuilder b(line.getLoc(), table.op);
  Integer step(b, table.start(tile::Axis::Key).get());
  Value across = Integer::constant(b, view.getType().getElementBytes(), 64),
        down = view.getStride();
  SmallVector<Value> indices = view.getIndices(), strides = view.getStrides();
  indices.append({view.getOffset(), step});
  strides.append({down, table.axes.front() == along ? across : down});
  Value size = table.extent(along), zero = Integer::constant(b, 0);
  if (Value steps = table.extent(tile::Axis::Key))
    size = b.create<arith::SelectOp>(step < steps, size, zero);
  Value vector = b.create<tile::ViewOp>(
      tile::ViewType::get(b.getContext(), 1, view.getType().getElementType()), view.getBase(), zero,
      table.axes.front() == along ? down : across, indices, strides, size, Value(), Value(),
      Value(), Value(), /*aligned=*/false);
  line.replaceAllUsesWith(
      b.create<tile::LoadOp>(line.getType(), vector, table.start(along).get(), Value(), nullptr)
          .getResult());
}

namespace {
struct RetilePass : schedule::impl::RetileBase<RetilePass> {
  using Base::Base;

  LogicalResult retileKernel(tile::KernelOp kernel) {
    if (tile::needsWholeBlocks(kernel) && rows % kernel.getBlockRows() != 0)
      return emitDecline(kernel.getLoc(), "tile-shape",
                         "pages and sums over rows need tiles that hold whole blocks of " +
                             Twine(kernel.getBlockRows()));
    if (kernel.getBlockRows() % rows != 0)
      clipStoresToGrid(kernel, tile::Axis::Row, kernel.getRowAxis(), kernel.getBlockRows());
    kernel.setTileRows(rows);
    if (std::optional<uint32_t> old = kernel.getBlockColumns()) {
      if (*old % columns != 0)
        clipStoresToGrid(kernel, tile::Axis::Column, *kernel.getColumnAxis(), *old);
      kernel.setTileColumns(columns);
    }
    kernel.walk(loadAsVector);
    eraseUnused(kernel);

    SmallVector<Value> tiles;
    WalkResult result = kernel.walk([&](Operation *op) -> WalkResult {
      llvm::append_range(tiles, op->getResults());
      if (auto loop = dyn_cast<tile::LoopOp>(op)) {
        if (loop.getFixed() && int(loop.getStep()) != keys)
          return emitDecline(loop.getLoc(), "loop-shape",
                             "the loop must keep its steps of " + Twine(loop.getStep()) + " keys");
        loop.setStep(keys);
        llvm::append_range(tiles, loop.getBody()->getArguments());
      }
      return WalkResult::advance();
    });
    llvm::erase_if(tiles, [](Value value) { return !tile::isTile(value.getType()); });

    using enum tile::Axis;
    for (Value value : tiles)
      for (auto [axis, size] :
           {std::pair<tile::Axis, int>(Row, rows), {Column, columns}, {Key, keys}})
        value.setType(resized(value.getType(), axis, size));
    return success(!result.wasInterrupted() && llvm::all_of(tiles, [](Value value) {
      return succeeded(checkPlacement(value));
    }));
  }

  void runOnOperation() override {
    auto fits = [](int size, int unit) {
      return size > 0 && size % unit == 0 && size <= hopper::maxTileSide;
    };
    auto run = [&](tile::KernelOp kernel) {
      if (!fits(rows, hopper::warpgroupRows) || !fits(keys, hopper::productDepth) ||
          !fits(columns, hopper::productDepth))
        return emitDecline(kernel.getLoc(), "tile-shape",
                           "rows must be a multiple of 64, keys and columns of 16, all up to 256");
      return retileKernel(kernel);
    };
    if (failed(forEachKernel<tile::KernelOp>(getOperation(), run)))
      signalPassFailure();
  }
};
} // namespace
