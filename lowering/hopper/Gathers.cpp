// Rows that are found through a table, and their copies into a ring's stages.
//
// Each of the producer's warps takes a quarter of a tile's rows, and each of its lanes keeps the
// address of one. Neighbouring lanes copy the pieces of one row, so that they read whole sectors.

#include "lowering/hopper/Distributor.h"

using namespace mlir;
using namespace resass;
using namespace resass::lowering;

Distributor::Line Distributor::lookUp(tile::ViewOp view, Integer row) {
  Block *body = view.getLookup().getDefiningOp<tile::LookupOp>().getBody();
  Registers absent = {Integer::constant(b, 0, 64), Integer::constant(b, 0, 1)};
  auto branch = b.create<scf::IfOp>(ValueRange(absent).getTypes(), row < integerOf(view.getRows()),
                                    /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(branch.thenBlock());
  bound[body->getArgument(0)] = {row};
  lowerBlock(body);
  b.create<scf::YieldOp>(registersOf(body->back().getOperands()));
  b.setInsertionPointToStart(branch.elseBlock());
  b.create<scf::YieldOp>(absent);
  return {{b, branch.getResult(0)}, {b, branch.getResult(1)}};
}

bool Distributor::isGathered(hopper::RingOp ring) {
  return llvm::any_of(ring->getUsers(), llvm::IsaPred<hopper::GatherOp>);
}

void Distributor::lower(hopper::LocateOp op) {
  auto view = op.getView().getDefiningOp<tile::ViewOp>();
  int64_t share = op.getCount() / warpgroupWarps;
  Integer first = integerOf(op.getStart()) + Integer(b, warp) % warpgroupWarps * share;
  for (auto [i, result] : llvm::enumerate(op.getAddresses())) {
    Line line = lookUp(view, first + (Integer(b, lane) + i * hopper::warpThreads).min(share - 1));
    Integer address = originOf(view) + line.number * integerOf(view.getStride());
    bound[result] = {line.isPresent.select(address, 0)};
  }
}

void Distributor::lower(hopper::GatherOp op) {
  constexpr int64_t pieceBytes = 16;
  auto ring = op.getRing().getDefiningOp<hopper::RingOp>();
  hopper::StageLayout layout = layoutOf(ring);
  Slot slot = waitUntilEmpty(ring);
  joinLanes();
  int64_t share = layout.rows / warpgroupWarps, pieces = layout.rowBytes / pieceBytes;
  Integer ownRow = Integer(b, lane) / pieces, ownByte = Integer(b, lane) % pieces * pieceBytes;
  Integer firstColumn = integerOf(op.getColumn()) + ownByte / layout.elementBytes;
  Integer firstRow = Integer(b, warp) % warpgroupWarps * share + ownRow;
  auto wordOf = [&](Integer word, Integer source) { return fromLane(word, source).zeroExtend(); };
  int64_t rowsAtOnce = hopper::warpThreads / pieces;
  for (int64_t done = 0; done < share; done += rowsAtOnce) {
    Integer held = integerOf(op.getAddresses()[done / hopper::warpThreads]);
    Integer holder = ownRow + done % hopper::warpThreads;
    Integer row = wordOf(held.truncate(), holder) | (wordOf((held >> 32).truncate(), holder) << 32);
    Integer offset = (firstRow + done) * layout.rowBytes + ownByte;
    Integer target = stageAddress(ring, slot.stage) + swizzled(layout, offset);
    auto copy = [&] {
      for (int64_t panel = 0; panel < layout.panels; ++panel) {
        Integer column = firstColumn + panel * layout.panelColumns();
        Integer count = constant(pieceBytes / layout.elementBytes);
        if (op.getColumns())
          count = (integerOf(op.getColumns()).max(column) - column).min(count);
        Integer source = row + column.signExtend() * layout.elementBytes;
        Assembly{.text = "cp.async.cg.shared.global [$0], [$1], 16, $2;",
                 .inputs = {target + panel * layout.panelBytes(), source,
                            row.equals(0).select(constant(0), count * layout.elementBytes)}}
            .emit(b);
      }
    };
    if (done + rowsAtOnce > share)
      when(ownRow < share - done, copy);
    else
      copy();
  }
  Assembly{.text = "cp.async.mbarrier.arrive.noinc.shared::cta.b64 [$0];",
           .inputs = {barrierAddress(ring, slot.stage, /*full=*/true)}}
      .emit(b);
}
