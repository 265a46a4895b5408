#include "lowering/choose/ScoreWork.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "passes/schedule/attention/KeyNumbers.h"
#include "passes/schedule/attention/StepScalars.h"

using namespace mlir;
using namespace resass;
using namespace resass::lowering;

/// Whether `op` computes from the row and the key alone.
static bool isOfPlace(Operation &op) {
  auto map = cast<tile::MapOp>(op.getParentOp());
  return llvm::none_of(tile::sliceOf(op.getResults()), [&](Value part) {
    auto element = dyn_cast<BlockArgument>(part);
    return element && element.getOwner() == map.getBody() &&
           !map.getInputs()[element.getArgNumber()].getDefiningOp<tile::IotaOp>();
  });
}

ScoreWork::ScoreWork(tile::KernelOp source) {
  OwningOpRef<tile::KernelOp> copy = source.clone();
  tile::KernelOp kernel = *copy;
  kernel.getContext()->loadDialect<scf::SCFDialect>();
  schedule::hoistStepScalars(kernel);
  kernel.walk([&](tile::MapOp map) {
    // Of two lists of blocks, the first holds those that need their mask.
    auto choice = dyn_cast<scf::IfOp>(map->getParentOp());
    if (tile::dimensionOf(map.getType(), tile::Axis::Row) &&
        tile::dimensionOf(map.getType(), tile::Axis::Key) &&
        (!choice ||
         (map->getBlock() == choice.elseBlock() && isa<tile::LoopOp>(choice->getParentOp()))))
      opsOnPlaces += llvm::count_if(map.getBody()->without_terminator(), isOfPlace);
  });
  kernel.walk([&](thread::IntToFloatOp conversion) {
    convertsKeys |= schedule::convertsKeys(conversion);
    auto loop = conversion->getParentOfType<tile::LoopOp>();
    fallsWithStep |= loop && loop.getDescending() && schedule::isKeyNumber(conversion.getOperand());
  });
  kernel.walk([&](tile::MaskOp mask) {
    if (auto scores = mask.getInput().getDefiningOp<tile::MapOp>())
      isSpecial |= !scores.getOps<thread::ApproxOp>().empty();
  });
}

bool ScoreWork::preferEager(Candidate &largest, int64_t headSize) const {
  // Other biases make the maxima grow in many steps, each of which `eager` would run twice.
  bool isCalm = fallsWithStep || (isSpecial && !convertsKeys);
  schedule::Schedule tuned = largest.schedule;
  if (headSize > 32 || !isCalm || tuned.rows < 192)
    return false;
  // With a polynomial, the queries' registers are worth more as temporaries.
  largest.schedule = {.rows = 256,
                      .keys = 96,
                      .stages = 4,
                      .polynomial = isSpecial ? 3 : 0,
                      .overlap = schedule::Overlap::Eager,
                      .rescaling = schedule::Rescaling::Lazy,
                      .held = !isSpecial,
                      .narrow = tuned.narrow};
  // A score takes about nine tenths of the time.
  int64_t &step = largest.costs.step;
  step = step * largest.schedule.rows * largest.schedule.keys / tuned.rows / tuned.keys * 9 / 10;
  return true;
}
