#include "lowering/ScoreWork.h"

#include "passes/schedule/KeyNumbers.h"

using namespace mlir;
using namespace resass;
using namespace resass::lowering;

ScoreWork::ScoreWork(tile::KernelOp kernel) {
  kernel.walk([&](thread::IntToFloatOp conversion) {
    convertsKeys |= schedule::convertsKeys(conversion);
    risesWithKey |= schedule::isKeyNumber(conversion.getOperand());
  });
  kernel.walk([&](tile::MaskOp mask) {
    if (auto scores = mask.getInput().getDefiningOp<tile::MapOp>())
      isSpecial |= !scores.getOps<thread::ApproxOp>().empty();
  });
}

void ScoreWork::preferEager(Candidates &largest, int64_t headSize) const {
  // Other biases make the maxima grow in many steps, each of which `eager` would run twice.
  bool isCalm = risesWithKey || (isSpecial && !convertsKeys);
  Candidate tuned = largest.front();
  if (headSize > 32 || !isCalm || tuned.schedule.rows < 192)
    return;
  schedule::Schedule eager{.rows = 256,
                           .keys = 96,
                           .stages = 4,
                           .polynomial = isSpecial ? 3 : 0,
                           .lazy = true,
                           .eager = true,
                           .narrow = tuned.schedule.narrow};
  // A score takes about nine tenths of the time.
  Costs costs = tuned.costs;
  costs.step =
      costs.step * eager.rows * eager.keys / tuned.schedule.rows / tuned.schedule.keys * 9 / 10;
  largest.insert(largest.begin(), {eager, costs});
  // With a polynomial, the queries' registers are worth more as temporaries.
  eager.held = true;
  if (!isSpecial)
    largest.insert(largest.begin(), {eager, costs});
}

void ScoreWork::adapt(schedule::Schedule &schedule, bool strict) const {
  schedule.counted |= convertsKeys && !strict;
  schedule.backward |= risesWithKey;
}
