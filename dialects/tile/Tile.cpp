#include "dialects/tile/Tile.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numeric>

using namespace mlir;
using namespace resass;

static ParseResult parseWidth(AsmParser &parser, int64_t &width) {
  width = ShapedType::kDynamic;
  return succeeded(parser.parseOptionalQuestion()) ? ParseResult::success()
                                                   : parser.parseInteger(width);
}

static void printWidth(AsmPrinter &printer, int64_t width) {
  printer << (ShapedType::isDynamic(width) ? "?" : std::to_string(width));
}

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

static constexpr std::array<StringLiteral, 4> axisNames = {"row", "key", "feature", "column"};

StringRef tile::nameOf(Axis axis) { return axisNames[static_cast<size_t>(axis)]; }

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

std::optional<unsigned> tile::dimensionOf(Type tile, Axis axis) {
  SmallVector<Axis, 2> axes = axesOf(tile);
  const Axis *found = llvm::find(axes, axis);
  return found == axes.end() ? std::nullopt : std::optional<unsigned>(found - axes.begin());
}

int64_t tile::sizeOf(Type tile, Axis axis) {
  std::optional<unsigned> dimension = dimensionOf(tile, axis);
  return dimension ? cast<ShapedType>(tile).getDimSize(*dimension) : 1;
}

std::optional<tile::Axis> tile::summedAxis(Type lhs, Type rhs, Type result) {
  for (Axis axis : axesOf(lhs)) {
    auto kept = [&](Type factor) { return axesOf(factor)[axesOf(factor).front() == axis]; };
    auto fits = [&](Type factor) {
      return axesOf(factor).size() == 2 && dimensionOf(factor, axis) &&
             sizeOf(factor, axis) == sizeOf(lhs, axis) && dimensionOf(result, kept(factor)) &&
             sizeOf(factor, kept(factor)) == sizeOf(result, kept(factor));
    };
    if (!dimensionOf(result, axis) && fits(lhs) && fits(rhs) && kept(lhs) != kept(rhs))
      return axis;
  }
  return std::nullopt;
}

bool tile::sumsRows(ContractOp product) { return !dimensionOf(product.getType(), Axis::Row); }

bool tile::hasPages(KernelOp kernel) {
  bool has = false;
  kernel.walk([&](ViewOp view) { has |= bool(view.getPageRows()); });
  return has;
}

bool tile::walksLists(KernelOp kernel) {
  bool walks = false;
  kernel.walk([&](ScalarLoadOp word) { walks |= word.getBelow() != 0; });
  return walks;
}

bool tile::convertsFactor(MapOp map) {
  auto isSecond = [](OpOperand &use) {
    return isa<ContractOp>(use.getOwner()) && use.getOperandNumber() == 1;
  };
  return map.getNumOperands() == 1 && dimensionOf(map.getType(), Axis::Key) &&
         dimensionOf(map.getType(), Axis::Feature) && llvm::all_of(map->getUses(), isSecond);
}

int64_t tile::drawnKeys(KernelOp kernel) {
  int64_t keys = 0;
  kernel.walk(
      [&](DrawOp draw) { keys = std::max(keys, int64_t{1} << draw.getKeyDistances().size()); });
  return keys;
}

int64_t tile::shuffledRows(KernelOp kernel) {
  int64_t rows = 0;
  kernel.walk([&](StoreOp store) {
    if (auto shuffle = store.getShuffle())
      rows = std::gcd(rows, shuffle->front());
  });
  return rows;
}

bool tile::needsWholeBlocks(KernelOp kernel) {
  bool needs = hasPages(kernel);
  kernel.walk([&](ContractOp product) { needs |= sumsRows(product); });
  return needs;
}

tile::Access::Access(LoadOp load)
    : op(load), view(load.getView().getDefiningOp<ViewOp>()), tile(load.getType()),
      axes(axesOf(tile)), firstStart(load.getStartMutable().getOperandNumber()) {}

tile::Access::Access(StoreOp store)
    : op(store), view(store.getView().getDefiningOp<ViewOp>()), tile(store.getValue().getType()),
      axes(axesOf(tile)), firstStart(store.getStartMutable().getOperandNumber()) {}

Value tile::Access::extent(Axis axis) const {
  return axis == axes.front() ? view.getRows() : view.getColumns();
}

tile::LookupOp tile::Access::lookup() const {
  return view.getLookup() ? view.getLookup().getDefiningOp<LookupOp>() : nullptr;
}

void tile::Access::clip(OpBuilder &builder, Axis axis, Value end) {
  if (Value old = extent(axis))
    end = builder.createOrFold<arith::MinSIOp>(view.getLoc(), end, old);
  view = cast<ViewOp>(builder.clone(*view));
  (axis == axes.front() ? view.getRowsMutable() : view.getColumnsMutable()).assign(end);
  op->setOperand(firstStart - 1, view);
}

int64_t tile::Access::repeats(Axis axis) const {
  auto load = dyn_cast<LoadOp>(op);
  return load && has(axis) ? load.getRepeat(axis != axes.front()) : 1;
}

bool tile::mayBeInPlace(const Access &load, const Access &store) {
  auto kernel = load.op->getParentOfType<KernelOp>();
  ViewType read = load.view.getType(), written = store.view.getType();
  bool isScatteredAlike = true;
  kernel.walk([&](StoreOp any) {
    Access other(any);
    isScatteredAlike &= other.axes.size() < load.axes.size() || other.lookup() == load.lookup();
  });
  return isa<LoadOp>(load.op) && load.axes == store.axes && isScatteredAlike &&
         load.has(Axis::Row) && !load.has(Axis::Key) &&
         load.has(Axis::Column) == kernel.getColumnAxis().has_value() &&
         !cast<LoadOp>(load.op).getRepeats() &&
         (read.hasWidth() || read.getElementBytes() == written.getElementBytes());
}

bool tile::isReal(ScalarLoadOp word) {
  return llvm::all_of(word->getUsers(), llvm::IsaPred<arith::BitcastOp>);
}

tile::GridOp tile::gridOf(KernelOp kernel) {
  auto grids = kernel.getOps<GridOp>();
  return grids.empty() ? nullptr : *grids.begin();
}

Value tile::gridSize(OpBuilder &builder, KernelOp kernel, unsigned axis) {
  if (GridOp grid = gridOf(kernel))
    return grid.getSizes()[axis];
  return builder.create<GridDimOp>(kernel.getLoc(), axis);
}

bool tile::hasSoftmax(KernelOp kernel) {
  auto findMaximum = [](ReduceOp op) {
    return op.getKind() == Reduction::Max ? WalkResult::interrupt() : WalkResult::advance();
  };
  return kernel.walk(findMaximum).wasInterrupted();
}

SmallVector<unsigned, 4> tile::planeAxes(KernelOp kernel) {
  SmallVector<unsigned, 4> axes;
  for (unsigned axis = 0; axis < (gridOf(kernel) ? gridOf(kernel)->getNumOperands() : 3); ++axis)
    if (axis != kernel.getRowAxis() && axis != kernel.getColumnAxis())
      axes.push_back(axis);
  return axes;
}

std::vector<tile::Position> tile::planesOf(KernelOp kernel, Position size) {
  std::vector<Position> planes(1);
  for (unsigned axis : planeAxes(kernel)) {
    size_t count = planes.size();
    planes.resize(count * size[axis]);
    for (size_t i = count; i < planes.size(); ++i) {
      planes[i] = planes[i - count];
      ++planes[i][axis];
    }
  }
  return planes;
}

RankedTensorType tile::tileType(ArrayRef<int64_t> shape, ArrayRef<Axis> axes, Type elementType) {
  auto names = llvm::map_to_vector(axes, nameOf);
  return RankedTensorType::get(shape, elementType,
                               StringAttr::get(elementType.getContext(), llvm::join(names, ",")));
}

SetVector<Value> tile::sliceOf(ValueRange values) {
  SetVector<Value> slice(values.begin(), values.end());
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
