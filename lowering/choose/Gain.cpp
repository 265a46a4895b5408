#include "lowering/choose/Gain.h"

#include "dialects/thread/Async.h"
#include "lowering/choose/Footprint.h"
#include "lowering/choose/ScoreWork.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "support/Error.h"

using namespace mlir;
using namespace resass;

bool lowering::usesGroupProducts(ModuleOp module) {
  return module.walk([](thread::GroupProductOp) { return WalkResult::interrupt(); })
      .wasInterrupted();
}

/// The original's compiler folds much of such a function, since it knows each element's place.
static bool hasLongScoreFunction(tile::KernelOp kernel) {
  constexpr size_t mostOps = 21;
  return lowering::ScoreWork(kernel).opsOnPlaces > mostOps;
}

static bool looksUpEachKey(tile::KernelOp kernel) {
  bool any = false;
  kernel.walk([&](tile::LoadOp load) {
    tile::Access access(load);
    any |= access.lookup() && access.axes.front() == tile::Axis::Key &&
           (!access.view.getPageRows() || getConstantIntValue(access.view.getPageRows()) == 1);
  });
  return any;
}

static const char *slowKindOf(tile::KernelOp kernel) {
  lowering::Footprint footprint(kernel);
  if (kernel.getColumnAxis())
    return nullptr;
  if (footprint.scores > 1 && !footprint.storesScores)
    return "a backward pass";
  if (footprint.convertedPerKey)
    return "attention on a cache of bytes";
  if (looksUpEachKey(kernel))
    return "attention on pages of one token";
  return hasLongScoreFunction(kernel) ? "attention with a long mask or bias function" : nullptr;
}

void lowering::requireGain(tile::KernelOp kernel, const CompileOptions &options) {
  if (!options.entries.empty() || options.tileRows || options.warpgroups)
    return;
  if (const char *kind = slowKindOf(kernel))
    throw Decline("already-fast",
                  std::string("The kernel is ") + kind +
                      " that already uses Hopper's tensor cores, and a conversion may be slower. "
                      "Keep it, or convert it with --tile-rows 128 and time both.");
}
