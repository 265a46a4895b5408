// Verifiers of the tile dialect.

#include "dialects/tile/Tile.h"

using namespace mlir;
using namespace resass::tile;

static bool hasAxes(Type tile, ArrayRef<Axis> axes) { return ArrayRef(axesOf(tile)) == axes; }

static LogicalResult verifyRegion(Operation *op, TypeRange arguments, TypeRange results) {
  Block &body = op->getRegion(0).front();
  if (TypeRange(body.getArgumentTypes()) != arguments)
    return op->emitOpError("expects region arguments of types ") << arguments;
  auto yield = dyn_cast<YieldOp>(body.back());
  if (!yield || TypeRange(yield.getValues()) != results)
    return op->emitOpError("expects its region to yield ") << results;
  return success();
}

/// Whether `part` is `whole`, perhaps turned or without an axis.
static bool broadcastsTo(Type part, Type whole) {
  return llvm::all_of(axesOf(part), [&](Axis axis) {
    return dimensionOf(whole, axis) && sizeOf(part, axis) == sizeOf(whole, axis);
  });
}

template <typename Access>
static LogicalResult verifyAccess(Access op, RankedTensorType tile) {
  ViewType view = op.getView().getType();
  int64_t width = tile.getRank() == 2 ? tile.getDimSize(1) : 1;
  if ((view.hasWidth() ? width != view.getWidth() : tile.getRank() != 2) ||
      tile.getElementType() != view.getElementType())
    return op.emitOpError("expects a tile with the view's width and element type");
  if (bool(op.getColumn()) == view.hasWidth())
    return op.emitOpError("expects a first column just if the view has any width");
  return success();
}

/// Every `axis` of a tile defined within `scope` has the given size.
static LogicalResult verifyAxisSize(Operation *scope, Axis axis, int64_t size, StringRef source) {
  WalkResult result = scope->walk([&](Operation *op) -> WalkResult {
    for (Type type : llvm::make_filter_range(op->getResultTypes(), isTile))
      for (auto [name, extent] : llvm::zip(axesOf(type), cast<ShapedType>(type).getShape()))
        if (name == axis && extent != size)
          return op->emitOpError("has an axis of size ")
                 << extent << " where " << source << " is " << size;
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

LogicalResult KernelOp::verifyRegions() {
  size_t axes = gridOf(*this) ? gridOf(*this)->getNumOperands() : 3;
  if (getRowAxis() >= axes || getColumnAxis().value_or(0) >= axes ||
      getColumnAxis() == getRowAxis())
    return emitOpError("expects rows and columns along two of the grid's axes");
  WalkResult result = walk([&](BlockIdOp op) -> WalkResult {
    if (op.getAxis() == getRowAxis() || op.getAxis() == getColumnAxis())
      return op.emitOpError("reads the axis that became ")
             << (op.getAxis() == getRowAxis() ? "rows" : "columns");
    if (op.getAxis() >= axes)
      return op.emitOpError("reads an axis that the grid lacks");
    return WalkResult::advance();
  });
  if (result.wasInterrupted() ||
      failed(verifyAxisSize(*this, Axis::Column, getTileColumns().value_or(0), "tile_columns")))
    return failure();
  return verifyAxisSize(*this, Axis::Row, getTileRows(), "tile_rows");
}

LogicalResult GridOp::verify() {
  if (!llvm::all_of(getSizes(), isKnownAtLaunch))
    return emitOpError("expects sizes that are known at launch");
  return success();
}

LogicalResult GuardOp::verify() {
  if (!isKnownAtLaunch(getCondition()))
    return emitOpError("expects a condition that is known at launch");
  return success();
}

LogicalResult LookupOp::verifyRegions() {
  Builder b(getContext());
  SmallVector<Type> results = {b.getI64Type(), b.getI1Type()};
  if (!getBody()->empty() && getEnd())
    results.push_back(b.getI32Type());
  return verifyRegion(*this, b.getI32Type(), results);
}

LogicalResult ViewOp::verify() {
  if (getIndices().size() != getStrides().size())
    return emitOpError("expects one stride for each index");
  if (getType().isMatrix() && !(isKnownAtLaunch(getBase()) && isKnownAtLaunch(getStride()) &&
                                llvm::all_of(getStrides(), isKnownAtLaunch)))
    return emitOpError("expects a base and strides that are known at launch");
  if (getPageRows() && !(getLookup() && getPageStride() && getType().hasWidth() &&
                         isKnownAtLaunch(getPageRows()) && isKnownAtLaunch(getPageStride())))
    return emitOpError("expects a width, a lookup, and pages whose sizes are known at launch");
  if (getType().hasWidth() && getColumns() && !isKnownAtLaunch(getColumns()))
    return emitOpError("expects a number of columns that is known at launch");
  return success();
}

LogicalResult LoadOp::verify() {
  if (getRepeats() && (std::ssize(*getRepeats()) != getType().getRank() ||
                       !llvm::all_of(*getRepeats(), llvm::isPowerOf2_64)))
    return emitOpError("expects a power of two of repeats for each axis");
  return verifyAccess(*this, getType());
}

LogicalResult StoreOp::verify() {
  if (auto view = getView().getDefiningOp<ViewOp>(); view && !view.getRows())
    return emitOpError("expects a view with a number of rows");
  if (getMask() &&
      !(broadcastsTo(getMask().getType(), getValue().getType()) &&
        getMask().getType().getRank() == 2 && getMask().getType().getElementType().isF32()))
    return emitOpError("expects a mask of f32, with the axes of its matrix");
  if (auto shuffle = getShuffle();
      shuffle && (!getAdds() || getValue().getType().getRank() != 2 ||
                  !getValue().getType().getElementType().isF32() || shuffle->size() % 2 == 0 ||
                  !llvm::isPowerOf2_64(shuffle->front()) ||
                  shuffle->size() / 2 < llvm::Log2_64(shuffle->front())))
    return emitOpError("expects to add a matrix of f32, and two distances for each bit of a block");
  return verifyAccess(*this, getValue().getType());
}

LogicalResult ContractOp::verify() {
  RankedTensorType lhs = getLhs().getType(), rhs = getRhs().getType(), result = getType();
  if (!summedAxis(lhs, rhs, result))
    return emitOpError("has operands whose axes or sizes don't fit");
  Type sum = result.getElementType();
  if (lhs.getElementType() != rhs.getElementType() ||
      !(lhs.getElementType().isInteger() ? sum.isInteger(32) : sum.isF32()))
    return emitOpError("expects operands of one element type and an f32 or i32 result");
  if (getInit() && getInit().getType() != result)
    return emitOpError("expects `init` to have the result's type");
  return success();
}

LogicalResult LineOp::verify() {
  auto load = getInput().getDefiningOp<LoadOp>();
  auto loop = (*this)->getParentOfType<LoopOp>();
  if (!load || !loop || !loop.getFixed() || load.getType().getRank() != 2 ||
      getType().getRank() != 1 || !broadcastsTo(getType(), load.getType()) ||
      dimensionOf(getType(), Axis::Key))
    return emitOpError("expects a loaded matrix in a fixed loop, and to keep its other axis");
  Access table(load);
  if (table.repeats(Axis::Key) != loop.getStep() || table.lookup() ||
      !table.extent(axesOf(getType()).front()))
    return emitOpError(
        "expects a table with bounds, without a lookup, and with one line for each step");
  return success();
}

LogicalResult ReduceOp::verify() {
  if (getInput().getType().getRank() != 2 || getType().getRank() != 1 ||
      !broadcastsTo(getType(), getInput().getType()))
    return emitOpError("expects to reduce a matrix to one of its axes");
  return success();
}

LogicalResult MapOp::verifyRegions() {
  SmallVector<Type> elements;
  for (Type type : getInputs().getTypes()) {
    if (!broadcastsTo(type, getType()))
      return emitOpError("expects each input to have only axes of the result");
    elements.push_back(cast<ShapedType>(type).getElementType());
  }
  return verifyRegion(*this, elements, getType().getElementType());
}

LogicalResult DrawOp::verifyRegions() {
  Type i32 = getFirstRow().getType(), element = getType().getElementType();
  if (!hasAxes(getType(), {Axis::Row, Axis::Key}) || !element.isInteger() || getBits() < 1 ||
      getBits() > std::min(element.getIntOrFloatBitWidth(), 32U))
    return emitOpError("expects a tile of rows and keys, of integers that hold its bits");
  int64_t lastWord = 0, end = getBits();
  for (int32_t distance : llvm::concat<const int32_t>(getRowDistances(), getKeyDistances()))
    (distance % 32 ? end : lastWord) += distance < 0 ? INT32_MAX : distance;
  if (end > 32 || lastWord >= INT32_MAX)
    return emitOpError("expects each distance to be whole words, or to stay within one");
  return verifyRegion(*this, {i32, i32}, SmallVector<Type>(lastWord / 32 + 1, i32));
}

LogicalResult WindowOp::verifyRegions() {
  Type i32 = getRows().getType();
  size_t pairs = getBody()->empty() ? 0 : getBody()->back().getNumOperands() / 2;
  return verifyRegion(*this, i32, SmallVector<Type>(2 * std::max<size_t>(pairs, 1), i32));
}

LogicalResult MaskOp::verify() {
  if (!hasAxes(getType(), {Axis::Row, Axis::Key}) || !getType().getElementType().isF32())
    return emitOpError("expects an f32 tile of rows and keys");
  return success();
}

LogicalResult LoopOp::verifyRegions() {
  if (getInits().getTypes() != getResultTypes())
    return emitOpError("expects results of the initial values' types");
  SmallVector<Type> arguments = {IntegerType::get(getContext(), 32)};
  llvm::append_range(arguments, getResultTypes());
  if (failed(verifyRegion(*this, arguments, getResultTypes())))
    return failure();
  return verifyAxisSize(*this, Axis::Key, getStep(), "the step");
}
