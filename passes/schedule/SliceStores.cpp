// The sums of a wide tile take most of a thread's registers, and leave too few for whole tiles of
// what the last maps read. So the work after the loop is done for a few columns at a time:
//
//   loads(0)   loads(1) maps(0) stores(0)   loads(2) maps(1) stores(1)   ...
//
// A slice reads only its own elements, and does so before it stores any.

#include "passes/schedule/Integer.h"
#include "passes/schedule/Passes.h"

namespace resass::schedule {
#define GEN_PASS_DEF_SLICESTORES
#include "passes/schedule/Passes.h.inc"
} // namespace resass::schedule

using namespace mlir;
using namespace resass;
using namespace resass::schedule;

static bool hasColumns(Value value) {
  return tile::isTile(value.getType()) && tile::dimensionOf(value.getType(), tile::Axis::Column);
}

namespace {

class ColumnSlice {
public:
  ColumnSlice(ImplicitLocOpBuilder &b, int64_t first, int64_t width)
      : b(b), first(first), width(width) {}

  void emitLoads(Value tile) {
    if (tile.getDefiningOp<tile::LoadOp>())
      of(tile);
    else if (auto map = tile.getDefiningOp<tile::MapOp>())
      llvm::for_each(map.getInputs(), [&](Value input) { emitLoads(input); });
  }

  void emitStore(tile::StoreOp store) {
    of(store.getValue());
    advance(tile::Access(cast<tile::StoreOp>(b.clone(*store, slices))).start(tile::Axis::Column));
  }

private:
  void advance(OpOperand &start) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPoint(start.getOwner());
    start.set(Integer(b, start.get()) + first);
  }

  Value of(Value whole) {
    if (!hasColumns(whole) || slices.contains(whole))
      return slices.lookupOrDefault(whole);
    Type type = resized(whole.getType(), tile::Axis::Column, width);
    Operation *source = whole.getDefiningOp();
    if (!isa<tile::LoadOp, tile::MapOp, tile::IotaOp, tile::SplatOp>(source)) {
      slices.map(whole, b.create<hopper::SliceOp>(type, whole, first));
      return slices.lookup(whole);
    }
    for (Value input : source->getOperands())
      of(input);
    Operation *copy = b.clone(*source, slices);
    copy->getResult(0).setType(type);
    if (auto load = dyn_cast<tile::LoadOp>(copy))
      advance(tile::Access(load).start(tile::Axis::Column));
    else if (isa<tile::IotaOp>(copy))
      advance(copy->getOpOperand(0));
    return copy->getResult(0);
  }

  ImplicitLocOpBuilder &b;
  int64_t first, width;
  IRMapping slices;
};

struct SliceStoresPass : schedule::impl::SliceStoresBase<SliceStoresPass> {
  using Base::Base;

  void sliceStores(ArrayRef<tile::StoreOp> stores) {
    tile::StoreOp last = stores.back();
    int64_t all = hopper::widthOf(last.getValue().getType());
    ImplicitLocOpBuilder b(last.getLoc(), last);
    std::vector<ColumnSlice> slices;
    for (int64_t first = 0; first < all; first += columns)
      slices.emplace_back(b, first, std::min<int64_t>(columns, all - first));
    for (size_t i = 0; i <= slices.size(); ++i) {
      for (tile::StoreOp store : i < slices.size() ? stores : ArrayRef<tile::StoreOp>())
        slices[i].emitLoads(store.getValue());
      for (tile::StoreOp store : i > 0 ? stores : ArrayRef<tile::StoreOp>())
        slices[i - 1].emitStore(store);
    }
    for (tile::StoreOp store : stores)
      store.erase();
  }

  void runOnOperation() override {
    getOperation().walk([&](Block *block) {
      auto stores = llvm::to_vector(block->getOps<tile::StoreOp>());
      if (!stores.empty() &&
          llvm::all_of(stores, [](tile::StoreOp store) { return hasColumns(store.getValue()); }))
        sliceStores(stores);
    });
    eraseUnused(getOperation());
  }
};

} // namespace
