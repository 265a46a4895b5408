// The producers copy every step that some row of the tile sees. In one that none of its own rows
// sees, a warpgroup only takes the stages and gives them back:
//
//   for leading steps  { keys, values }
//   for its own steps  { ... }
//   for trailing steps { keys }
//   for trailing steps { values }
//
// Trailing keys and values go apart, as later passes delay the last of its own values. The
// warpgroup holds that stage meanwhile, so a ring of n stages lets the others get only n - 1 steps
// further.

#include "mlir/IR/Matchers.h"
#include "passes/schedule/Integer.h"
#include "passes/schedule/Passes.h"

namespace resass::schedule {
#define GEN_PASS_DEF_NARROWLOOPS
#include "passes/schedule/Passes.h.inc"
} // namespace resass::schedule

using namespace mlir;
using namespace resass;
using namespace resass::schedule;

static void narrowLoop(scf::ForOp loop, hopper::IdleStepsOp idle, bool withLeading) {
  auto takes = llvm::to_vector(loop.getOps<hopper::TakeOp>());
  if (takes.size() != 2 || !loop.getOps<hopper::PutOp>().empty())
    return;
  ImplicitLocOpBuilder b(idle.getLoc(), loop);
  Value zero = Integer::constant(b, 0), one = Integer::constant(b, 1);
  auto passStages = [&](Value steps, ArrayRef<hopper::TakeOp> passed) {
    auto empty = b.create<scf::ForOp>(zero, steps, one);
    auto inner = ImplicitLocOpBuilder::atBlockBegin(b.getLoc(), empty.getBody());
    for (hopper::TakeOp take : passed)
      inner.create<hopper::ReleaseOp>(inner.create<hopper::TakeOp>(take.getRing()));
    return empty;
  };
  Integer trailing(b, idle.getTrailing()), step(b, loop.getStep());
  for (hopper::TakeOp take : takes)
    trailing = trailing.min(take.getRing().getDefiningOp<hopper::RingOp>().getStages() - 1);
  loop.setUpperBound(Integer(b, loop.getUpperBound()) - trailing * step);
  if (withLeading && !matchPattern(idle.getLeading(), m_Zero())) {
    hopper::IdleMark::set(passStages(idle.getLeading(), takes));
    loop.setLowerBound(step * idle.getLeading() + loop.getLowerBound());
  }
  // Only the last rows see the first steps then, so they should end the previous tile first.
  if (matchPattern(idle.getTrailing(), m_Zero()))
    return hopper::LastFirstMark::set(loop->getParentOfType<hopper::MathOp>());
  Operation *last = loop;
  while (isa_and_present<hopper::ReleaseOp>(last->getNextNode()))
    last = last->getNextNode();
  b.setInsertionPointAfter(last);
  hopper::IdleMark::set(passStages(trailing, takes.front()));
  passStages(trailing, takes.back());
}

namespace {
struct NarrowLoopsPass : schedule::impl::NarrowLoopsBase<NarrowLoopsPass> {
  using Base::Base;

  void runOnOperation() override {
    SmallVector<hopper::IdleStepsOp> notes;
    getOperation().walk([&](hopper::IdleStepsOp idle) { notes.push_back(idle); });
    for (hopper::IdleStepsOp idle : notes) {
      if (auto loop = dyn_cast<scf::ForOp>(idle->getParentOp()))
        narrowLoop(loop, idle, leading);
      idle.erase();
    }
    eraseUnused(getOperation());
  }
};
} // namespace
