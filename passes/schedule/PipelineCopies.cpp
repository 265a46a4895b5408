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

/// A view's rows and indices may be known only on the device, while a tensor map is made by the
/// host. So the map's rows have this fixed extent, and a copy starts `n` rows before their end: the
/// copy engine then reads `n` rows and fills up with zeros.
static constexpr int64_t clipExtent = hopper::maxTileSide;
/// Two more dimensions move those rows to their place, by any 64-bit multiple of 16 bytes: each
/// takes this many of its bits. A negative distance wraps around.
static constexpr int64_t moveBits = 30;
static constexpr int64_t alignmentBits = 4, accessAlignment = 1 << alignmentBits;
static constexpr int64_t maxMapStride = int64_t(1) << 40;
/// The copy engine takes about ten times as long for a row that it fills with zeros as for one that
/// it reads. So a tile that ends early is copied in pieces of this many rows.
static constexpr int64_t pieceRows = 16;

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
  // A copy that lies wholly outside its map still touches the map's address.
  Integer isSet = Integer(b, view.getBase()).equals(0) ^ 1;
  b.create<tile::GuardOp>(name + "-range",
                          name + " is not null, and its rows' stride is from 0 to 2^40",
                          isSet & Integer(b, view.getStride()).unsignedBelow(maxMapStride));
  SmallVector<Value> strides = {view.getStride(), Integer::constant(b, accessAlignment, 64),
                                Integer::constant(b, accessAlignment << moveBits, 64)};
  SmallVector<int64_t> extents = {clipExtent, 1 << moveBits, 1 << moveBits};
  Integer columns = Integer::constant(b, tile.getDimSize(1));
  if (view.getColumns()) {
    columns = columns.min(view.getColumns());
    b.create<tile::GuardOp>(name + "-columns", name + " has at least one column", columns > 0);
  }
  return b.create<hopper::TensorMapOp>(hopper::MapType::get(tile), view.getBase(), columns, extents,
                                       strides);
}

static Value mapOfPieces(ImplicitLocOpBuilder &b, Value map, RankedTensorType tile) {
  Value pieces = b.clone(*map.getDefiningOp())->getResult(0);
  pieces.setType(hopper::MapType::get(
      tile::tileType({pieceRows, tile.getDimSize(1)}, tile::axesOf(tile), tile.getElementType())));
  return pieces;
}

static void startCopy(ImplicitLocOpBuilder &b, tile::LoadOp load, Value ring, Value map,
                      Value pieces) {
  auto view = load.getView().getDefiningOp<tile::ViewOp>();
  Integer start(b, load.getStart());
  Integer present = (start.like(view.getRows()).max(start) - start).min(clipExtent);
  Integer skipped = present.like(clipExtent) - present;
  Integer row = (start - skipped).signExtend();
  Integer bytes = (row + Integer(b, view.getOffset()).signExtend()) * view.getStride();
  for (auto [index, stride] : llvm::zip(view.getIndices(), view.getStrides()))
    bytes = bytes + Integer(b, index).signExtend() * stride;
  SmallVector<Value> coordinates = {skipped};
  for (int64_t lowest : {alignmentBits, alignmentBits + moveBits})
    coordinates.push_back((bytes >> lowest).truncate() & ((1 << moveBits) - 1));
  b.create<hopper::FillOp>(ring, map, coordinates, pieces);
}

namespace {
struct PipelineCopiesPass : schedule::impl::PipelineCopiesBase<PipelineCopiesPass> {
  using Base::Base;

  /// Returns the stage, or the tile in registers, that takes the place of `load`.
  FailureOr<Value> stageLoad(tile::LoadOp load, Operation *top, const std::string &name) {
    auto view = load.getView().getDefiningOp<tile::ViewOp>();
    if (!view.getRows())
      return emitDecline(view.getLoc(), "view-shape", "a factor's rows have no bound");
    RankedTensorType tile = load.getType();
    bool ofRows = tile::axesOf(tile).front() == tile::Axis::Row;
    ImplicitLocOpBuilder b(load.getLoc(), top);
    Value map = createTensorMap(b, view, tile, name);
    // The blocks of a cluster write to each other's stages.
    bool isAlone = load->getParentOfType<hopper::KernelOp>().getCluster() == 1;
    Value pieces = isAlone ? mapOfPieces(b, map, tile) : Value();
    Value ring = b.create<hopper::RingOp>(hopper::RingType::get(tile), ofRows ? rowStages : stages,
                                          IntegerAttr(), IntegerAttr());
    b.setInsertionPoint(load);
    startCopy(b, load, ring, map, pieces);

    if (ofRows && (held || !llvm::all_of(load->getUsers(), llvm::IsaPred<tile::ContractOp>))) {
      Value stage = b.create<hopper::TakeOp>(ring);
      Value inRegisters = b.create<hopper::ReadOp>(stage);
      b.create<hopper::ReleaseOp>(stage);
      load.replaceAllUsesWith(inRegisters);
      return inRegisters;
    }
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
    SetVector<tile::ViewOp> outputs;
    kernel.walk([&](Operation *op) {
      TypeSwitch<Operation *>(op)
          .Case([&](tile::LoadOp load) { loads.push_back(load); })
          .Case([&](tile::ContractOp contract) { contracts.push_back(contract); })
          .Case([&](tile::StoreOp store) {
            outputs.insert(store.getView().getDefiningOp<tile::ViewOp>());
          });
    });
    auto topOf = [&](Operation *op) { return kernel.getBody()->findAncestorOpInBlock(*op); };

    // Other loads, and all stores, go straight between registers and global memory.
    IRMapping staged;
    for (auto [index, load] : llvm::enumerate(loads)) {
      bool isScattered =
          kernel.getPacked() && tile::axesOf(load.getType()).front() == tile::Axis::Row;
      if (load->use_empty() || isScattered || !hopper::StageLayout::exists(load.getType()))
        continue;
      FailureOr<Value> stage = stageLoad(load, topOf(load), "input" + std::to_string(index));
      if (failed(stage))
        return failure();
      staged.map(load.getResult(), *stage);
    }
    for (auto [index, output] : llvm::enumerate(outputs)) {
      tile::ViewOp view = output;
      ImplicitLocOpBuilder b(view.getLoc(), topOf(view));
      std::string name = "output" + std::to_string(index);
      if (view.getType().getWidth() > 1)
        guardAlignment(b, view, name);
      if (view.getColumns())
        b.create<tile::GuardOp>(
            name + "-columns", name + " has a multiple of 8 columns",
            (Integer(b, view.getColumns()) & (hopper::quadColumns - 1)).equals(0));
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
