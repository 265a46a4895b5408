// Rings as mbarriers and bulk copies, and turns as named barriers.
//
// The n-th tile of a ring of s stages uses stage n mod s, in that stage's lap n / s. A stage's
// `full` barrier completes a phase when the lap's copy has arrived, and its `empty` barrier when
// every math warp has released it.

#include "lowering/Distributor.h"

using namespace mlir;
using namespace resass;
using namespace resass::lowering;

struct Distributor::Slot {
  Integer stage, lapParity;
};

hopper::StageLayout Distributor::layoutOf(hopper::RingOp ring) {
  return hopper::StageLayout(ring.getType().getTile(), kernel.getCluster());
}

/// Whether the blocks of a cluster copy to each other's stages, and so wait for each other's warps.
bool Distributor::isShared(hopper::RingOp ring) {
  return layoutOf(ring).copiedRows < layoutOf(ring).rows;
}

void Distributor::joinBlocks() {
  b.create<NVVM::ClusterArriveRelaxedOp>(UnitAttr());
  b.create<NVVM::ClusterWaitOp>(UnitAttr());
}

Value Distributor::sharedPointer(Value address) {
  return b.create<LLVM::IntToPtrOp>(
      LLVM::LLVMPointerType::get(b.getContext(), NVVM::kSharedMemorySpace), address);
}

Integer Distributor::barrierAddress(hopper::RingOp ring, Integer stage, bool full) {
  int64_t first = *ring.getBarriers() + (full ? 0 : ring.getStages() * hopper::barrierBytes);
  return stage * hopper::barrierBytes + sharedBase + first;
}

Integer Distributor::stageAddress(hopper::RingOp ring, Integer stage) {
  return stage * layoutOf(ring).bytes() + sharedBase + *ring.getOffset();
}

void Distributor::initializeRings() {
  for (hopper::RingOp ring : kernel.getOps<hopper::RingOp>()) {
    cursors[ring] = b.create<LLVM::AllocaOp>(LLVM::LLVMPointerType::get(b.getContext()),
                                             b.getI32Type(), constant(1));
    b.create<LLVM::StoreOp>(constant(0), cursors[ring]);
  }
  int64_t mathWarps = warpgroups * hopper::warpgroupThreads / hopper::warpThreads;
  when(Integer(b, warp).equals(0), [&] {
    when(b.create<NVVM::ElectSyncOp>(b.getI1Type(), Value()), [&] {
      for (hopper::TensorMapOp map : kernel.getOps<hopper::TensorMapOp>())
        b.create<NVVM::PrefetchTensorMapOp>(bound.at(map).front(), Value());
      for (hopper::RingOp ring : kernel.getOps<hopper::RingOp>())
        for (bool full : {true, false})
          for (unsigned stage = 0; stage < ring.getStages(); ++stage) {
            Value barrier = sharedPointer(barrierAddress(ring, constant(stage), full));
            int64_t readers = mathWarps * (isShared(ring) ? kernel.getCluster() : 1);
            b.create<NVVM::MBarrierInitSharedOp>(barrier, constant(full ? 1 : readers), Value());
          }
      b.create<NVVM::FenceMbarrierInitOp>();
    });
  });
  b.create<NVVM::BarrierOp>();
  if (kernel.getCluster() > 1)
    joinBlocks();
}

Distributor::Slot Distributor::nextSlot(hopper::RingOp ring) {
  Integer count(b, b.create<LLVM::LoadOp>(b.getI32Type(), cursors.at(ring)));
  b.create<LLVM::StoreOp>(count + 1, cursors.at(ring));
  return {count % ring.getStages(), count / ring.getStages() & 1};
}

/// Upstream's op always passes a time limit, which costs a register and a sleep.
void Distributor::waitForBarrier(Integer address, Integer parity) {
  Assembly{.text = "{\n.reg .pred done;\nagain:\n"
                   "mbarrier.try_wait.parity.shared::cta.b64 done, [$0], $1;\n"
                   "@!done bra again;\n}",
           .inputs = {address, parity}}
      .emit(b);
}

void Distributor::lower(hopper::FillOp op) {
  auto ring = op.getRing().getDefiningOp<hopper::RingOp>();
  hopper::StageLayout layout = layoutOf(ring);
  Slot slot = nextSlot(ring);
  // In the first lap this waits for the phase before a new barrier's first, which has passed.
  Integer empty = barrierAddress(ring, slot.stage, /*full=*/false);
  waitForBarrier(empty, slot.lapParity ^ 1);
  when(b.create<NVVM::ElectSyncOp>(b.getI1Type(), Value()), [&] {
    Value full = sharedPointer(barrierAddress(ring, slot.stage, /*full=*/true));
    b.create<NVVM::MBarrierArriveExpectTxSharedOp>(full, constant(layout.bytes()), Value());
    for (int64_t panel = 0; panel < layout.panels; ++panel) {
      Registers coordinates = {constant(panel * layout.panelColumns())};
      llvm::append_range(coordinates, registersOf(op.getCoordinates()));
      Integer skipped = Integer(b, rank) * layout.copiedRows;
      coordinates[1] = skipped + coordinates[1];
      Integer target = stageAddress(ring, slot.stage) + panel * layout.panelBytes();
      Value receivers;
      if (isShared(ring)) {
        target = target + skipped * layout.rowBytes;
        receivers = Integer::constant(b, (1 << kernel.getCluster()) - 1, 16);
      }
      b.create<NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp>(
          sharedPointer(target), bound.at(op.getMap()).front(), coordinates, full, ValueRange(),
          receivers, Value(), Value());
    }
  });
}

void Distributor::lower(hopper::TakeOp op) {
  Slot slot = nextSlot(ringOf(op));
  bound[op] = {slot.stage, slot.lapParity};
  waitUntilFull(op);
}

void Distributor::waitUntilFull(Value stage) {
  Integer lapParity(b, registersOf(stage).back());
  waitForBarrier(barrierAddress(ringOf(stage), integerOf(stage), /*full=*/true), lapParity);
}

/// Each lane names one 16-byte piece of a row, whose place the swizzle mixes with the row's.
void Distributor::lower(hopper::ReadOp op) {
  constexpr int64_t pieceBytes = 16, swizzledBytes = 128;
  hopper::StageLayout layout = layoutOf(ringOf(op.getStage()));
  Integer row = Integer(b, warp) * 16 + Integer(b, lane) % 16;
  Integer start =
      stageAddress(ringOf(op.getStage()), integerOf(op.getStage())) + row * layout.rowBytes;
  Integer swizzle = row * layout.rowBytes / swizzledBytes % (layout.rowBytes / pieceBytes);
  Registers words;
  for (int64_t column = 0; column < op.getType().getDimSize(1); column += hopper::productDepth) {
    Integer piece = Integer(b, lane) / 16 + column % layout.panelColumns() / hopper::quadColumns;
    Integer address = start + (piece ^ swizzle) * pieceBytes +
                      column / layout.panelColumns() * layout.panelBytes();
    words.append(
        Assembly{.text = "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {$0, $1, $2, $3}, [$4];",
                 .inputs = {address},
                 .results = SmallVector<Type>(4, b.getI32Type())}
            .emit(b));
  }
  bound[op] = words;
}

/// A predicate instead of a branch keeps the step in one basic block.
void Distributor::lower(hopper::ReleaseOp op) {
  Integer empty = barrierAddress(ringOf(op.getStage()), integerOf(op.getStage()), /*full=*/false);
  if (isShared(ringOf(op.getStage()))) {
    // Lane n arrives at block n.
    Integer block = Integer(b, lane) % kernel.getCluster();
    Value there = Assembly{.text = "mapa.shared::cluster.u32 $0, $1, $2;",
                           .inputs = {sharedBase, block},
                           .results = {b.getI32Type()},
                           .pure = true}
                      .emit(b)
                      .front();
    Assembly{.text = "@$0 mbarrier.arrive.shared::cluster.b64 _, [$1];",
             .inputs = {Integer(b, lane) < kernel.getCluster(), empty - sharedBase + there}}
        .emit(b);
    return;
  }
  Assembly{.text = "@$0 mbarrier.arrive.shared::cta.b64 _, [$1];",
           .inputs = {Integer(b, lane).equals(0), empty}}
      .emit(b);
}

// Named barrier 1 + w joins warpgroup w, which waits, and the one before it, which only arrives.

void Distributor::takeTurn() {
  Integer own = Integer(b, warpgroup) + 1;
  b.create<NVVM::BarrierOp>(own, constant(2 * hopper::warpgroupThreads));
}

void Distributor::passTurn() {
  Integer following = Integer(b, warpgroup) + 2;
  Integer next = (following < warpgroups + 1).select(following, 1);
  b.create<NVVM::BarrierArriveOp>(next, constant(2 * hopper::warpgroupThreads));
}

/// The warpgroups' own barriers follow those of the turns.
Value Distributor::anyInWarpgroup(Value condition) {
  return Assembly{.text = "bar.red.or.pred $0, $1, 128, $2;",
                  .inputs = {Integer(b, warpgroup) + (warpgroups + 1), condition},
                  .results = {b.getI1Type()}}
      .emit(b)
      .front();
}
