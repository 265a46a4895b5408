#include "dialects/tile/Tile.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace resass;

#include "dialects/tile/TileDialect.cpp.inc"
#include "dialects/tile/TileEnums.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/tile/TileTypes.cpp.inc"

#define GET_OP_CLASSES
#include "dialects/tile/TileOps.cpp.inc"

void tile::TileDialect::initialize() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "dialects/tile/TileTypes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "dialects/tile/TileOps.cpp.inc"
      >();
}

static constexpr std::array<StringLiteral, 3> axisNames = {"row", "key", "feature"};

SmallVector<tile::Axis, 2> tile::axesOf(Type tile) {
  SmallVector<Axis, 2> axes;
  auto encoding = dyn_cast_or_null<StringAttr>(cast<RankedTensorType>(tile).getEncoding());
  if (!encoding)
    return axes;
  for (StringRef name : llvm::split(encoding.getValue(), ',')) {
    const auto *found = llvm::find(axisNames, name);
    if (found == axisNames.end())
      return {};
    axes.push_back(static_cast<Axis>(found - axisNames.begin()));
  }
  return axes;
}

bool tile::isTile(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && tensor.hasStaticShape() && llvm::is_contained({1, 2}, tensor.getRank()) &&
         std::ssize(axesOf(type)) == tensor.getRank();
}

RankedTensorType tile::tileType(ArrayRef<int64_t> shape, ArrayRef<Axis> axes, Type elementType) {
  auto names = llvm::map_to_vector(
      axes, [](Axis axis) -> StringRef { return axisNames[static_cast<size_t>(axis)]; });
  return RankedTensorType::get(shape, elementType,
                               StringAttr::get(elementType.getContext(), llvm::join(names, ",")));
}

SetVector<Value> tile::sliceOf(Value value) {
  SetVector<Value> slice;
  slice.insert(value);
  for (size_t i = 0; i < slice.size(); ++i)
    if (Operation *op = slice[i].getDefiningOp())
      slice.insert_range(op->getOperands());
  return slice;
}

bool tile::isKnownAtLaunch(Value value) {
  return llvm::all_of(sliceOf(value), [](Value part) {
    Operation *op = part.getDefiningOp();
    return op && part.getType().isInteger() &&
           (isa<thread::ParamOp, GridDimOp, BlockDimOp>(op) ||
            isa<arith::ArithDialect>(op->getDialect()));
  });
}
