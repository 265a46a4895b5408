// A loop that only adds products of stages needs none of their results. Each step then waits for
// the step before it and gives back that one's stages, so the tensor cores always have work queued.

#include "passes/schedule/Integer.h"
#include "passes/schedule/Passes.h"

namespace resass::schedule {
#define GEN_PASS_DEF_QUEUEPRODUCTS
#include "passes/schedule/Passes.h.inc"
} // namespace resass::schedule

using namespace mlir;
using namespace resass;
using namespace resass::schedule;

/// Whether `product` adds two stages to a sum that nothing else in the loop reads.
static bool onlyAccumulates(hopper::ProductOp product, scf::ForOp loop) {
  auto sum = dyn_cast_or_null<BlockArgument>(Value(product.getInit()));
  hopper::AwaitOp wait = hopper::awaitOf(product);
  RankedTensorType lhs = hopper::tileOf(product.getLhs());
  return sum && sum.getOwner() == loop.getBody() && sum.hasOneUse() && wait->hasOneUse() &&
         loop.getTiedLoopYieldedValue(sum)->get() == wait &&
         isa<hopper::StageType>(product.getLhs().getType()) &&
         hopper::StageLayout::isFactor(lhs, tile::Axis::Key);
}

static bool canQueue(scf::ForOp loop) {
  size_t products = 0;
  DenseSet<Operation *> rings;
  for (Operation &op : loop.getBody()->without_terminator()) {
    if (auto product = dyn_cast<hopper::ProductOp>(op)) {
      if (!onlyAccumulates(product, loop))
        return false;
      ++products;
    } else if (isa<hopper::TakeOp>(op)) {
      hopper::RingOp ring = op.getOperand(0).getDefiningOp<hopper::RingOp>();
      if (ring.getStages() < 3 || !rings.insert(ring).second)
        return false;
    } else if (isa<hopper::ReleaseOp>(op)) {
      if (op.getOperand(0).getParentBlock() != loop.getBody())
        return false;
    } else if (!isa<hopper::AwaitOp>(op) && !isMemoryEffectFree(&op)) {
      return false;
    }
  }
  return products && products == loop.getNumResults();
}

static void queue(scf::ForOp loop) {
  Block *body = loop.getBody();
  for (hopper::AwaitOp wait : body->getOps<hopper::AwaitOp>())
    wait.setKeeping(loop.getNumResults());
  SmallVector<Value> rings;
  for (auto release : llvm::make_early_inc_range(body->getOps<hopper::ReleaseOp>())) {
    rings.push_back(release.getStage().getDefiningOp<hopper::TakeOp>().getRing());
    release.erase();
  }
  auto b = ImplicitLocOpBuilder::atBlockTerminator(loop.getLoc(), body);
  auto releaseIfBelow = [&](Value end, unsigned back) {
    OpBuilder::InsertionGuard keep(b);
    auto branch = b.create<scf::IfOp>(Integer(b, loop.getLowerBound()) < end, false);
    b.setInsertionPointToStart(branch.thenBlock());
    for (Value ring : rings)
      b.create<hopper::ReleaseTakenOp>(ring, back);
  };
  releaseIfBelow(loop.getInductionVar(), 1);

  b.setInsertionPointAfter(loop);
  for (Value sum : loop.getResults()) {
    auto settled = b.create<hopper::SettleOp>(sum);
    sum.replaceAllUsesExcept(settled, settled);
  }
  // ptxas serializes the products if their sums are read in the basic block of the wait. This zero
  // keeps a branch between them where the loop is known to run.
  Value zero = b.create<hopper::FromLaneOp>(b.create<hopper::LaneOp>(), Integer::constant(b, 0));
  releaseIfBelow(Integer(b, loop.getUpperBound()) + zero, 0);
}

namespace {
struct QueueProductsPass : schedule::impl::QueueProductsBase<QueueProductsPass> {
  void runOnOperation() override {
    getOperation().walk([](scf::ForOp loop) {
      if (canQueue(loop))
        queue(loop);
    });
  }
};
} // namespace
