// Sends each factor of a contraction through a ring in shared memory:
//
//   %k = tile.load %view[%key]            hopper.fill %ring, %map[...]
//   %s = tile.contract %q, %k      =>     %k = hopper.take %ring
//                                         %p = hopper.product %q, %k
//                                         %s = hopper.await %p
//                                         hopper.release %k
//
// The result is still one sequential program. Later passes let its parts run ahead of each other.

#include "dialects/support/Witness.h"
#include "passes/schedule/Integer.h"
#include "passes/schedule/Passes.h"
#include "llvm/ADT/TypeSwitch.h"

namespace resass::schedule {
#define GEN_PASS_DEF_PIPELINECOPIES
#include "passes/schedule/Passes.h.inc"
} // namespace resass::schedule

using namespace mlir;
using namespace resass;
using namespace resass::schedule;

/// A view's rows may be known only on the device, while a tensor map is made by the host. So the
/// map has two dimensions with the rows' stride. The first has this fixed extent, and a copy
/// starts `n` rows before its end: the copy engine then reads `n` rows and fills up with zeros.
/// The second dimension moves those `n` rows to where they belong.
static constexpr int64_t clipExtent = hopper::maxTileSide;
/// The map begins this many rows early. Given no keys, some kernels read the tile before the first.
static constexpr int64_t earlyRows = 256;
/// The extent of the dimensions that have no bound.
static constexpr int64_t openExtent = 1 << 30;
static constexpr int64_t accessAlignment = 16;
static constexpr int64_t maxMapStride = int64_t(1) << 40;
/// A map has five dimensions: columns, the two for rows, and these.
static constexpr size_t maxMapIndices = 2;

static SmallVector<Value> stridesOf(tile::ViewOp view) {
  SmallVector<Value> strides = {view.getStride()};
  llvm::append_range(strides, view.getStrides());
  return strides;
}

static void guardAlignment(ImplicitLocOpBuilder &b, tile::ViewOp view, const std::string &name) {
  Integer bits(b, view.getBase());
  for (Value stride : stridesOf(view))
    bits = bits | stride;
  b.create<tile::GuardOp>(name + "-alignment",
                          "the address and strides of " + name + " are multiples of 16 bytes",
                          (bits & (accessAlignment - 1)).equals(0));
}

static Value createTensorMap(ImplicitLocOpBuilder &b, tile::ViewOp view, RankedTensorType tile,
                             const std::string &name) {
  guardAlignment(b, view, name);
  SmallVector<Value> strides = stridesOf(view);
  Integer shift = Integer(b, view.getStride()) * (clipExtent + earlyRows);
  Integer inRange = shift.unsignedBelow(view.getBase());
  for (Value stride : strides)
    inRange = inRange & Integer(b, stride).unsignedBelow(maxMapStride);
  b.create<tile::GuardOp>(name + "-range",
                          "the strides of " + name +
                              " are from 0 to 2^40, and its address exceeds 512 row strides",
                          inRange);

  strides.insert(strides.begin(), view.getStride());
  SmallVector<int64_t> extents(strides.size(), openExtent);
  extents.front() = clipExtent;
  Integer columns = Integer::constant(b, tile.getDimSize(1));
  if (view.getColumns()) {
    columns = columns.min(view.getColumns());
    b.create<tile::GuardOp>(name + "-columns", name + " has at least one column", columns > 0);
  }
  return b.create<hopper::TensorMapOp>(
      hopper::MapType::get(tile), shift.like(view.getBase()) - shift, columns, extents, strides);
}

static void startCopy(ImplicitLocOpBuilder &b, tile::LoadOp load, Value ring, Value map) {
  auto view = load.getView().getDefiningOp<tile::ViewOp>();
  Integer start(b, load.getStart());
  Integer present = (start.like(view.getRows()).max(start) - start).min(clipExtent);
  Integer first = start + view.getOffset() + earlyRows;
  SmallVector<Value> coordinates = {present.like(clipExtent) - present, first + present};
  llvm::append_range(coordinates, view.getIndices());

  // The copy engine would read zeros outside the map, where the original read memory.
  Integer bits = first | coordinates[1];
  for (Value index : view.getIndices())
    bits = bits | index;
  Integer inside = bits.unsignedBelow(openExtent);
  b.create<hopper::RequireOp>(inside | present.equals(0), "the copy lies within its map");
  b.create<hopper::FillOp>(ring, map, coordinates);
}

namespace {
struct PipelineCopiesPass : schedule::impl::PipelineCopiesBase<PipelineCopiesPass> {
  using Base::Base;

  /// Returns the stage that takes the place of `load`.
  FailureOr<Value> stageLoad(tile::LoadOp load, Operation *top, const std::string &name) {
    auto view = load.getView().getDefiningOp<tile::ViewOp>();
    if (view.getIndices().size() > maxMapIndices || !view.getRows())
      return emitDecline(view.getLoc(), "view-shape",
                         "a factor's address has more than two indices besides the row");
    RankedTensorType tile = load.getType();
    bool ofRows = tile::axesOf(tile).front() == tile::Axis::Row;
    ImplicitLocOpBuilder b(load.getLoc(), top);
    Value map = createTensorMap(b, view, tile, name);
    Value ring = b.create<hopper::RingOp>(hopper::RingType::get(tile), ofRows ? rowStages : stages,
                                          IntegerAttr(), IntegerAttr());
    b.setInsertionPoint(load);
    startCopy(b, load, ring, map);

    auto users = llvm::map_to_vector(load->getUsers(), [&](Operation *user) {
      return load->getBlock()->findAncestorOpInBlock(*user);
    });
    llvm::sort(users, [](Operation *x, Operation *y) { return x->isBeforeInBlock(y); });
    b.setInsertionPoint(users.front());
    Value stage = b.create<hopper::TakeOp>(ring);
    b.setInsertionPointAfter(users.back());
    b.create<hopper::ReleaseOp>(stage);
    return stage;
  }

  LogicalResult pipelineKernel(hopper::KernelOp kernel) {
    if (stages < 1 || rowStages < 1)
      return emitDecline(kernel.getLoc(), "tile-shape", "a ring needs at least one stage");
    SmallVector<tile::LoadOp> loads;
    SmallVector<tile::ContractOp> contracts;
    SmallVector<tile::StoreOp> stores;
    kernel.walk([&](Operation *op) {
      TypeSwitch<Operation *>(op)
          .Case([&](tile::LoadOp load) { loads.push_back(load); })
          .Case([&](tile::ContractOp contract) { contracts.push_back(contract); })
          .Case([&](tile::StoreOp store) { stores.push_back(store); });
    });
    auto topOf = [&](Operation *op) { return kernel.getBody()->findAncestorOpInBlock(*op); };

    // Other loads, and all stores, go straight between registers and global memory.
    IRMapping staged;
    for (auto [index, load] : llvm::enumerate(loads)) {
      if (load->use_empty() || !hopper::StageLayout::exists(load.getType()) ||
          !llvm::all_of(load->getUsers(), llvm::IsaPred<tile::ContractOp>))
        continue;
      FailureOr<Value> stage = stageLoad(load, topOf(load), "input" + std::to_string(index));
      if (failed(stage))
        return failure();
      staged.map(load.getResult(), *stage);
    }
    for (auto [index, store] : llvm::enumerate(stores)) {
      ImplicitLocOpBuilder b(store.getLoc(), topOf(store));
      if (auto view = store.getView().getDefiningOp<tile::ViewOp>(); view.getType().getWidth() > 1)
        guardAlignment(b, view, "output" + std::to_string(index));
    }

    for (tile::ContractOp contract : contracts) {
      if (!staged.contains(contract.getRhs()))
        return emitDecline(contract.getLoc(), "tile-shape",
                           "a product's second factor doesn't come straight from memory");
      ImplicitLocOpBuilder b(contract.getLoc(), contract);
      Value pending = b.create<hopper::ProductOp>(
          hopper::PendingType::get(contract.getType()), staged.lookupOrDefault(contract.getLhs()),
          staged.lookup(contract.getRhs()), contract.getInit());
      contract.replaceAllUsesWith(b.create<hopper::AwaitOp>(pending).getResult());
      contract.erase();
    }
    eraseUnused(kernel);
    return success();
  }

  void runOnOperation() override {
    auto run = [&](hopper::KernelOp kernel) { return pipelineKernel(kernel); };
    if (failed(forEachKernel<hopper::KernelOp>(getOperation(), run)))
      signalPassFailure();
  }
};
} // namespace
