#include "passes/schedule/EmptyTiles.h"

#include "passes/schedule/Integer.h"
#include "passes/schedule/Passes.h"

using namespace mlir;
using namespace resass;
using namespace resass::schedule;

void schedule::separateEmptyTiles(scf::ForOp loop) {
  Block *body = loop->getBlock();
  // Only the steps need a warpgroup's own range of keys.
  SetVector<Operation *> work;
  for (Operation &op : *body)
    if (&op == loop || isa<hopper::WarpgroupOp>(op) ||
        llvm::any_of(op.getResultTypes(), tile::isTile) ||
        llvm::any_of(inputsOf(&op), [&](Value x) { return work.contains(x.getDefiningOp()); }))
      work.insert(&op);

  // Two branches, as `chain-tiles` passes its state through those that have no `else`.
  auto b = ImplicitLocOpBuilder::atBlockEnd(loop.getLoc(), body);
  Integer hasKeys = Integer(b, loop.getLowerBound()) < loop.getUpperBound();
  auto empty = b.create<scf::IfOp>(hasKeys ^ 1, /*withElseRegion=*/false);
  auto full = b.create<scf::IfOp>(hasKeys, /*withElseRegion=*/false);
  b.setInsertionPoint(empty.thenYield());
  IRMapping copies;
  for (Operation *op : work) {
    if (op == loop)
      for (auto [result, first] : llvm::zip(loop.getResults(), loop.getInits()))
        copies.map(result, copies.lookupOrDefault(first));
    else
      b.clone(*op, copies);
    op->moveBefore(full.thenYield());
  }
  hopper::NonemptyMark::set(loop);
}
