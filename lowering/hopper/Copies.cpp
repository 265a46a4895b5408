// A producer's bulk copies into the stages of a ring.

#include "lowering/hopper/Distributor.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace resass;
using namespace resass::lowering;

/// The copy engine and the tensor cores reach shared memory through another proxy than threads do.
/// This orders the warp's accesses before theirs, once one of its lanes signals a barrier.
void Distributor::fenceCopies() {
  Assembly{.text = "fence.proxy.async.shared::cta;"}.emit(b);
  joinLanes();
}

void Distributor::expectBytes(hopper::RingOp ring, Integer stage, Integer bytes) {
  Value full = sharedPointer(barrierAddress(ring, stage, Full));
  b.create<NVVM::MBarrierArriveExpectTxSharedOp>(full, bytes, Value());
}

/// As many rows as `map` moves at once, from the tile's row `row` on. `from` are the
/// coordinates of the tile, or of a scattered piece.
void Distributor::copyRows(hopper::FillOp op, Value map, Integer stage, Integer row,
                           Registers from) {
  auto ring = op.getRing().getDefiningOp<hopper::RingOp>();
  hopper::StageLayout layout = ring.getLayout();
  Value full = sharedPointer(barrierAddress(ring, stage, Full));
  // A block's stage holds only its own share of a cluster's rows.
  Integer target = stageAddress(ring, stage);
  if (isShared(ring) || kernel.getCluster() == 1)
    target = target + row * layout.rowBytes;
  Value receivers;
  if (isShared(ring))
    receivers = Integer::constant(b, (1 << kernel.getCluster()) - 1, 16);
  Integer column = op.getColumn() ? integerOf(op.getColumn()) : constant(0);
  if (tile::dimensionOf(ring.getType().getTile(), tile::Axis::Row) == 1U) {
    column = column + Integer(b, rank) * (layout.panels * layout.panelColumns());
    row = kernel.getCluster() > 1 ? constant(0) : row;
  }
  for (int64_t panel = 0; panel < layout.panels; ++panel) {
    Registers coordinates = {column + panel * layout.panelColumns()};
    llvm::append_range(coordinates, from);
    if (!op.getScattered())
      coordinates[1] = row + coordinates[1];
    b.create<NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp>(
        sharedPointer(target + panel * layout.panelBytes()), bound.at(map).front(), coordinates,
        full, ValueRange(), receivers, Value(), Value());
  }
}

/// A loop that stays one: the producers have few registers.
static void rolledLoop(ImplicitLocOpBuilder &b, Integer begin, Integer::Operand end, int64_t step,
                       function_ref<void(Integer)> body) {
  Value last = begin.like(end);
  auto loop = b.create<scf::ForOp>(begin, last, begin.like(step));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBody());
  keepRolled(b);
  body(Integer(b, loop.getInductionVar()));
}

/// Writes zeros between two multiples of 16. The swizzle moves nothing across such a row.
void Distributor::clearRows(hopper::RingOp ring, Integer stage, Integer firstRow,
                            Integer::Operand endRow) {
  constexpr int64_t laneBytes = 16, warpBytes = laneBytes * hopper::warpThreads;
  hopper::StageLayout layout = ring.getLayout();
  Integer own = stageAddress(ring, stage) + Integer(b, lane) * laneBytes;
  int64_t bytes = hopper::productDepth * layout.rowBytes;
  Integer end = firstRow.like(endRow) * layout.rowBytes;
  rolledLoop(b, firstRow * layout.rowBytes, end, bytes, [&](Integer offset) {
    Integer start = own + offset;
    for (int64_t panel = 0; panel < layout.panels; ++panel)
      for (int64_t done = 0; done < bytes; done += warpBytes)
        Assembly{.text = "st.shared.v4.b32 [$0], {0, 0, 0, 0};",
                 .inputs = {start + (panel * layout.panelBytes() + done)}}
            .emit(b);
  });
  fenceCopies();
}

/// The copies start first, so that the warp clears the rest while they are on their way.
void Distributor::copyInPieces(hopper::FillOp op, Integer stage, Integer present) {
  auto ring = op.getRing().getDefiningOp<hopper::RingOp>();
  hopper::StageLayout layout = ring.getLayout();
  int64_t pieceRows = op.getPieces().getType().getTile().getDimSize(0);
  Integer copied = present.ceilDiv(pieceRows) * pieceRows;
  rolledLoop(b, constant(0), copied, pieceRows, [&](Integer row) {
    inOneLane([&] { copyRows(op, op.getPieces(), stage, row, registersOf(op.getCoordinates())); });
  });
  clearRows(ring, stage, copied, layout.rows);
  inOneLane([&] { expectBytes(ring, stage, copied * (layout.panels * layout.rowBytes)); });
}

/// The pieces that have any row lie next to each other.
void Distributor::copyScattered(hopper::FillOp op, Integer stage) {
  auto ring = op.getRing().getDefiningOp<hopper::RingOp>();
  hopper::StageLayout layout = ring.getLayout();
  int64_t pieceRows = op.getPieces().getType().getTile().getDimSize(0);
  int64_t extent = op.getMap().getDefiningOp<hopper::TensorMapOp>().getExtents().front();
  Registers own = registersOf(op.getCoordinates());
  Integer present = lanesWith(Integer(b, own.front()) < extent);
  Integer end =
      constant(hopper::warpThreads) - b.create<math::CountLeadingZerosOp>(present).getResult();
  Integer first = end.min(b.create<math::CountTrailingZerosOp>(present).getResult());
  rolledLoop(b, first, end, 1, [&](Integer piece) {
    auto from =
        llvm::map_to_vector(own, [&](Value each) -> Value { return fromLane(each, piece); });
    inOneLane([&] { copyRows(op, op.getPieces(), stage, piece * pieceRows, from); });
  });
  Integer copied = (end - first) * pieceRows;
  when(copied < layout.rows, [&] {
    clearRows(ring, stage, constant(0), first * pieceRows);
    clearRows(ring, stage, end * pieceRows, layout.rows);
  });
  inOneLane([&] { expectBytes(ring, stage, copied * (layout.panels * layout.rowBytes)); });
}

void Distributor::lower(hopper::FillOp op) {
  auto ring = op.getRing().getDefiningOp<hopper::RingOp>();
  Slot slot = waitUntilEmpty(ring);
  fillSlot(op, slot);
  if (countsLanes(ring))
    arriveInEachLane(barrierAddress(ring, slot.stage, Full));
}

void Distributor::fillSlot(hopper::FillOp op, Slot slot) {
  auto ring = op.getRing().getDefiningOp<hopper::RingOp>();
  hopper::StageLayout layout = ring.getLayout();
  auto copyWhole = [&] {
    inOneLane([&] {
      expectBytes(ring, slot.stage, constant(layout.panels * layout.rows * layout.rowBytes));
      copyRows(op, op.getMap(), slot.stage, Integer(b, rank) * layout.copiedRows,
               registersOf(op.getCoordinates()));
    });
  };
  if (op.getScattered())
    return copyScattered(op, slot.stage);
  if (!op.getPieces())
    return copyWhole();

  int64_t extent = op.getMap().getDefiningOp<hopper::TensorMapOp>().getExtents().front();
  Integer skipped = integerOf(op.getCoordinates().front());
  Integer present = constant(extent) - skipped;
  int64_t allButOnePiece = layout.rows - op.getPieces().getType().getTile().getDimSize(0);
  auto branch = b.create<scf::IfOp>(present > allButOnePiece, /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(branch.thenYield());
  copyWhole();
  b.setInsertionPoint(branch.elseYield());
  copyInPieces(op, slot.stage, present);
}
