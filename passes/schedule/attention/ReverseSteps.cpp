// A weight is rounded relative to the greatest score so far, so keys that come after a dominant one
// can underflow and keys before it can't. In the original's order, the same ones are at risk.

#include "passes/schedule/Integer.h"
#include "passes/schedule/Passes.h"

namespace resass::schedule {
#define GEN_PASS_DEF_REVERSESTEPS
#include "passes/schedule/Passes.h.inc"
} // namespace resass::schedule

using namespace mlir;
using namespace resass;
using namespace resass::schedule;

static void reverseLoop(scf::ForOp loop) {
  auto uses = llvm::to_vector(llvm::make_pointer_range(loop.getInductionVar().getUses()));
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  Integer begin(b, loop.getLowerBound());
  Integer reach = Integer(b, loop.getUpperBound()) - begin - 1;
  Integer last = reach / loop.getStep() * loop.getStep() + begin;
  Integer ends = last + begin;
  b.setInsertionPointToStart(loop.getBody());
  Value mirrored = ends - loop.getInductionVar();
  for (OpOperand *use : uses)
    use->set(mirrored);
  for (hopper::IdleStepsOp idle : loop.getOps<hopper::IdleStepsOp>())
    idle->setOperands({idle.getTrailing(), idle.getLeading()});
}

namespace {
struct ReverseStepsPass : schedule::impl::ReverseStepsBase<ReverseStepsPass> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().walk([&](scf::ForOp loop) {
      if (hopper::DescendingMark::remove(loop) || (always && hopper::NonemptyMark::of(loop)))
        reverseLoop(loop);
    });
  }
};
} // namespace
