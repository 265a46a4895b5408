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

static LogicalResult verifyAccess(Operation *op, ViewType view, RankedTensorType tile) {
  int64_t width = tile.getRank() == 2 ? tile.getDimSize(1) : 1;
  if (width != view.getWidth() || tile.getElementType() != view.getElementType())
    return op->emitOpError("expects a tile with the view's width and element type");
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
  WalkResult result = walk([&](BlockIdOp op) -> WalkResult {
    if (op.getAxis() == getRowAxis())
      return op.emitOpError("reads the axis that became rows");
    return WalkResult::advance();
  });
  if (result.wasInterrupted())
    return failure();
  return verifyAxisSize(*this, Axis::Row, getTileRows(), "tile_rows");
}

LogicalResult GuardOp::verify() {
  if (!isKnownAtLaunch(getCondition()))
    return emitOpError("expects a condition that is known at launch");
  return success();
}

LogicalResult ViewOp::verify() {
  if (getIndices().size() != getStrides().size())
    return emitOpError("expects one stride for each index");
  if (getType().getWidth() > 1 && !(isKnownAtLaunch(getBase()) && isKnownAtLaunch(getStride()) &&
                                    llvm::all_of(getStrides(), isKnownAtLaunch)))
    return emitOpError("expects a base and strides that are known at launch");
  if (getColumns() && !isKnownAtLaunch(getColumns()))
    return emitOpError("expects a number of columns that is known at launch");
  return success();
}

LogicalResult LoadOp::verify() { return verifyAccess(*this, getView().getType(), getType()); }

LogicalResult StoreOp::verify() {
  if (auto view = getView().getDefiningOp<ViewOp>(); view && !view.getRows())
    return emitOpError("expects a view with a number of rows");
  return verifyAccess(*this, getView().getType(), getValue().getType());
}

LogicalResult ContractOp::verify() {
  RankedTensorType lhs = getLhs().getType(), rhs = getRhs().getType(), result = getType();
  bool overFeatures =
      hasAxes(lhs, {Axis::Row, Axis::Feature}) && hasAxes(result, {Axis::Row, Axis::Key});
  bool overKeys =
      hasAxes(lhs, {Axis::Row, Axis::Key}) && hasAxes(result, {Axis::Row, Axis::Feature});
  if (!hasAxes(rhs, {Axis::Key, Axis::Feature}) || !(overFeatures || overKeys))
    return emitOpError("expects rows times a key,feature tile, over keys or over features");
  if (lhs.getDimSize(1) != rhs.getDimSize(overFeatures) ||
      result.getDimSize(1) != rhs.getDimSize(overKeys) || lhs.getDimSize(0) != result.getDimSize(0))
    return emitOpError("has operands whose sizes don't fit");
  if (lhs.getElementType() != rhs.getElementType() || !result.getElementType().isF32())
    return emitOpError("expects operands of one element type and an f32 result");
  if (getInit() && getInit().getType() != result)
    return emitOpError("expects `init` to have the result's type");
  return success();
}

LogicalResult ReduceOp::verify() {
  if (getInput().getType().getRank() != 2 || !hasAxes(getType(), {Axis::Row}))
    return emitOpError("expects to reduce a matrix to its rows");
  return success();
}

LogicalResult MapOp::verifyRegions() {
  SmallVector<Type> elements;
  for (Type type : getInputs().getTypes()) {
    auto input = cast<RankedTensorType>(type);
    bool same = input.getShape() == getType().getShape() && axesOf(input) == axesOf(getType());
    if (!same && !hasAxes(input, {Axis::Row}))
      return emitOpError("expects each input to have the result's axes or only rows");
    elements.push_back(input.getElementType());
  }
  return verifyRegion(*this, elements, getType().getElementType());
}

LogicalResult WindowOp::verifyRegions() {
  Type i32 = getRows().getType();
  return verifyRegion(*this, i32, {i32, i32});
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
