#include "dialects/hopper/Hopper.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numeric>

using namespace mlir;
using namespace resass;

#include "dialects/hopper/HopperDialect.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "dialects/hopper/HopperTypes.cpp.inc"

#define GET_OP_CLASSES
#include "dialects/hopper/HopperOps.cpp.inc"

void hopper::HopperDialect::initialize() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "dialects/hopper/HopperTypes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "dialects/hopper/HopperOps.cpp.inc"
      >();
}

hopper::StageLayout::StageLayout(RankedTensorType tile, int64_t blocks) {
  if (isListOfWords(tile)) {
    rowBytes = llvm::alignTo(4 * tile.getDimSize(0), 16);
    return;
  }
  copiedRows = tile.getDimSize(0) / blocks;
  rows = tile::axesOf(tile).front() == tile::Axis::Row ? copiedRows : tile.getDimSize(0);
  rowBytes = std::gcd(2 * tile.getDimSize(1), 128);
  panels = tile.getDimSize(1) / panelColumns();
}

bool hopper::StageLayout::exists(RankedTensorType tile) {
  auto fits = [](int64_t side) {
    return side > 0 && side % productDepth == 0 && side <= maxTileSide;
  };
  return tile::isTile(tile) && tile.getRank() == 2 && llvm::all_of(tile.getShape(), fits) &&
         isa<Float16Type, BFloat16Type>(tile.getElementType());
}

bool hopper::isHostOp(Operation *op) {
  using namespace arith;
  auto isWord = [](Type type) { return type.isInteger() && type.getIntOrFloatBitWidth() <= 64; };
  return isa<thread::ParamOp, tile::GridDimOp, tile::BlockDimOp, MultiprocessorsOp, ConstantOp,
             AddIOp, SubIOp, MulIOp, DivSIOp, DivUIOp, RemSIOp, RemUIOp, AndIOp, OrIOp, XOrIOp,
             ShLIOp, ShRSIOp, ShRUIOp, MinSIOp, MaxSIOp, MinUIOp, MaxUIOp, CmpIOp, SelectOp,
             ExtSIOp, ExtUIOp, TruncIOp>(op) &&
         llvm::all_of(op->getResultTypes(), isWord);
}

bool hopper::isKnownAtLaunch(Value value) {
  return llvm::all_of(tile::sliceOf(value), [](Value part) {
    return part.getDefiningOp() && isHostOp(part.getDefiningOp());
  });
}

RankedTensorType hopper::tileOf(Value value) {
  if (auto stage = dyn_cast<StageType>(value.getType()))
    return stage.getTile();
  return cast<RankedTensorType>(value.getType());
}

int64_t hopper::residentBlocks(KernelOp kernel) {
  auto grids = kernel.getOps<GridOp>();
  return grids.empty() ? 1 : (*grids.begin()).getResident();
}

hopper::AwaitOp hopper::awaitOf(ProductOp product) { return cast<AwaitOp>(*product->user_begin()); }
