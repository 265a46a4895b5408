// The entry points of a program that only sums products. The tensor cores add a row's keys in one
// order whatever the sizes, so all entries give the same bits.

#include "dialects/hopper/Hopper.h"
#include "lowering/choose/Entries.h"
#include "mlir/IR/Matchers.h"
#include "passes/schedule/JoinPlanes.h"

using namespace mlir;
using namespace resass;
using namespace resass::lowering;
using schedule::Schedule;

namespace {

class ProductPlanner {
public:
  ProductPlanner(tile::KernelOp kernel, const CompileOptions &options) : options(options) {
    kernel.walk([&](tile::ContractOp product) {
      ++products;
      ownSums |= !product.getInit();
      factorBytes = product.getRhs().getType().getElementTypeBitWidth() / 8;
    });
    keys = options.tileKeys.value_or(stepBytes / factorBytes);
    kernel.walk([&](tile::LoopOp loop) {
      keys = loop.getFixed() ? int(loop.getStep()) : keys;
      sums = loop.getNumResults() + ownSums;
    });
    if (tile::GridOp grid = tile::gridOf(kernel))
      hasFewRows = matchPattern(grid.getSizes()[kernel.getRowAxis()], m_One()) &&
                   kernel.getBlockRows() <= hopper::warpgroupRows;
    canJoin = hasFewRows && schedule::axisToJoin(kernel);
    kernel.walk([&](tile::LoadOp load) {
      if (tile::Access access(load); access.has(tile::Axis::Key) && access.axes.size() == 2)
        (access.has(tile::Axis::Row) ? bytesPerRow : bytesPerColumn) +=
            access.view.getType().getElementBytes() *
            llvm::divideCeil(keys,
                             access.repeats(tile::Axis::Key) * access.repeats(tile::Axis::Row));
    });
  }

  Plan run() const {
    Plan plan;
    for (const Schedule &given : options.entries)
      plan.push_back({{{given, estimateCosts(given)}}});
    if (!plan.empty())
      return plan;
    if (std::optional<int> rows = options.warpgroups
                                      ? int(*options.warpgroups * hopper::warpgroupRows)
                                      : options.tileRows)
      return {entryLike({.rows = *rows, .columns = 256})};
    plan = {entryLike({.rows = 64, .columns = 64, .blocks = 2}),
            entryLike({.rows = 64, .columns = 128, .blocks = 2})};
    if (!hasFewRows)
      plan.push_back(entryLike({.rows = 128, .columns = 128}));
    plan.push_back(entryLike({.rows = hasFewRows ? 64 : 128, .columns = 256}));
    if (canJoin)
      plan.push_back(entryLike({.rows = 128, .columns = 256, .joined = true}));
    return plan;
  }

private:
  /// A row of a step fills the widest swizzle.
  static constexpr int stepBytes = 128;
  /// The sums that a thread can hold, in columns.
  static constexpr int mostSums = 256;

  /// The tensor cores take a clock for 2,048 products of 16 bits, and a clock takes 5/8 ns.
  Costs estimateCosts(const Schedule &s) const {
    constexpr int64_t cachedBytesPerNanosecond = 85;
    int64_t warpgroups = s.blocks * s.rows / hopper::warpgroupRows;
    int64_t multiplying = products * warpgroups * s.columns * keys * factorBytes / 64 * 5 / 8;
    int64_t bytes = s.rows * bytesPerRow + s.columns * bytesPerColumn / s.blocksOfTile();
    int64_t copying = s.blocks * bytes / cachedBytesPerNanosecond;
    // The slower of the two doesn't hide all of the other.
    return {s.paired ? 3000 : 2500, 300 + 10 * s.columns * sums,
            std::max(multiplying, copying) + std::min(multiplying, copying) / 8};
  }

  int64_t stageBytes(const Schedule &s) const {
    return s.rows * bytesPerRow + s.columns * bytesPerColumn;
  }

  /// `s` with as many stages as fit, and then with fewer columns.
  PlannedEntry entryLike(Schedule s) const {
    constexpr int64_t forBarriers = 2048, mostStages = 8;
    PlannedEntry entry;
    s.keys = keys;
    s.columns = std::min<int>(s.columns, int(llvm::bit_floor<uint64_t>(mostSums / sums)));
    for (; s.columns >= 32; s.columns /= 2) {
      int64_t fitting = (hopper::sharedBytesOfEach(s.blocks) - forBarriers) / stageBytes(s);
      s.stages = options.stages.value_or(std::clamp<int64_t>(fitting, 1, mostStages));
      entry.candidates.push_back({s, estimateCosts(s)});
    }
    return entry;
  }

  const CompileOptions &options;
  int keys = 0, factorBytes = 2;
  int64_t products = 0, sums = 1;
  /// Whether a step's product needs registers beside the sums.
  bool ownSums = false;
  /// As where each tile has an expert of its own.
  bool hasFewRows = false, canJoin = false;
  /// In one step.
  int64_t bytesPerRow = 0, bytesPerColumn = 0;
};

} // namespace

std::vector<Plan> lowering::planProducts(tile::KernelOp kernel, const CompileOptions &options) {
  return {ProductPlanner(kernel, options).run()};
}
