#include "lowering/Entries.h"

#include "lifter/support/Error.h"

using namespace mlir;
using namespace resass;
using namespace resass::lowering;
using schedule::Schedule;

namespace {

/// What a program needs on the chip, apart from the sizes of its tiles.
struct Footprint {
  explicit Footprint(tile::KernelOp kernel) {
    kernel.walk([&](tile::LoadOp load) {
      if (load.getType().getRank() == 2)
        (tile::axesOf(load.getType()).front() == tile::Axis::Row ? bytesPerRow : bytesPerKey) +=
            2 * load.getType().getDimSize(1);
    });
    kernel.walk([&](tile::LoopOp loop) {
      for (Value carried : loop.getResults())
        if (RankedTensorType type = hopper::tileOf(carried); type.getRank() == 2)
          carriedRegisters += type.getDimSize(1) / 2;
    });
  }

  bool fitsShared(const Schedule &s) const {
    constexpr int64_t forBarriers = 512;
    return s.rowStages * s.rows * bytesPerRow + s.stages * s.keys * bytesPerKey + forBarriers <=
           hopper::maxSharedBytes;
  }

  /// A thread holds the scores of one step in fp32, and those of the previous one in 16 bits.
  bool fitsRegisters(const Schedule &s) const {
    constexpr int64_t forScalars = 28;
    constexpr std::array<int64_t, 4> available = {255, 232, 160, 112};
    return carriedRegisters + s.keys / 2 + s.keys / 4 + forScalars <=
           available[s.rows / hopper::warpgroupRows - 1];
  }

  int64_t bytesPerRow = 0, bytesPerKey = 0, carriedRegisters = 0;
};

} // namespace

static void checkOption(std::optional<int> value, const char *name, int unit, int most) {
  if (value && (*value < unit || *value > most || *value % unit != 0))
    throw InputError(std::string(name) + " must be " +
                     (unit > 1 ? "a multiple of " + std::to_string(unit) + " " : "") + "from " +
                     std::to_string(unit) + " to " + std::to_string(most));
}

static Candidates planEntry(const Footprint &footprint, int rows, int leastKeys,
                            const CompileOptions &options) {
  Candidates candidates;
  for (int keys : {128, 96, 80, 64, 32}) {
    Schedule s{rows, options.tileKeys.value_or(keys), options.stages.value_or(2), 2};
    if (!footprint.fitsShared(s))
      s.rowStages = 1;
    // What was asked for is tried even if it seems not to fit, so that the decline says why.
    bool lastResort = options.tileKeys || (keys == leastKeys && keys == 32 && candidates.empty());
    if (lastResort || (keys >= leastKeys && footprint.fitsShared(s) && footprint.fitsRegisters(s)))
      candidates.push_back(s);
    if (lastResort)
      break;
  }
  return candidates;
}

void lowering::checkOptions(const CompileOptions &options) {
  checkOption(options.tileRows, "the rows of a tile", hopper::warpgroupRows, hopper::maxTileSide);
  checkOption(options.tileKeys, "the keys of a step", hopper::productDepth, hopper::maxTileSide);
  checkOption(options.warpgroups, "the number of warpgroups", 1, 4);
  checkOption(options.stages, "the number of stages", 1, 8);
  if (options.warpgroups && options.tileRows &&
      options.tileRows != *options.warpgroups * hopper::warpgroupRows)
    throw InputError("a tile has 64 rows for each warpgroup");
}

std::vector<Candidates> lowering::planEntries(tile::KernelOp kernel,
                                              const CompileOptions &options) {
  checkOptions(options);
  std::optional<int> rows = options.tileRows;
  if (options.warpgroups)
    rows = *options.warpgroups * hopper::warpgroupRows;

  Footprint footprint(kernel);
  if (rows)
    return {planEntry(footprint, *rows, 32, options)};
  // A third warpgroup pays only while its smaller share of registers leaves the steps long.
  std::vector<Candidates> entries = {planEntry(footprint, 64, 32, options),
                                     planEntry(footprint, 128, 32, options),
                                     planEntry(footprint, 192, 96, options)};
  std::erase_if(entries, [](const Candidates &candidates) { return candidates.empty(); });
  return entries;
}

sidecar::Expr lowering::estimateTime(sidecar::ExprPool &pool, const EntrySummary &entry,
                                     sidecar::Expr items) {
  using sidecar::Op;
  // The time of a tile by its warpgroups. More of them hide more of each other's latency.
  constexpr std::array<int64_t, 4> tileTime = {100, 143, 185, 260};
  sidecar::Expr count = pool.cast(Op::ExtUI, items, 64);
  sidecar::Expr blocks = pool.cast(Op::ExtUI, pool.smCount(), 64);
  // Equal tiles run in whole rounds. Unequal ones even out, but none ends before the longest,
  // which is about twice the mean.
  sidecar::Expr load = entry.balanced
                           ? pool.binary(Op::MaxUI, count, pool.binary(Op::AddI, blocks, blocks))
                           : pool.binary(Op::CeilDivUI, count, blocks);
  return pool.binary(Op::MulI, load, pool.constant(tileTime[entry.warpgroups - 1], 64));
}

void lowering::chooseFastest(sidecar::Sidecar &sidecar, ArrayRef<sidecar::Expr> times) {
  sidecar::ExprPool &pool = sidecar.exprs;
  sidecar.entries.back().when = pool.constant(1, 1);
  sidecar::Expr bestLater = times.back();
  for (size_t i = times.size() - 1; i-- > 0;) {
    sidecar.entries[i].when = pool.binary(sidecar::Op::Ule, times[i], bestLater);
    bestLater = pool.binary(sidecar::Op::MinUI, times[i], bestLater);
  }
}
