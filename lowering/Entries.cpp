#include "lowering/Entries.h"

#include "dialects/hopper/Hopper.h"
#include "lifter/support/Error.h"
#include "lowering/Choice.h"
#include "lowering/ScoreWork.h"
#include "passes/schedule/HeadGroups.h"

using namespace mlir;
using namespace resass;
using namespace resass::lowering;
using schedule::Schedule;

static constexpr size_t maxEntries = 64;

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
    return (s.packed ? 0 : s.rowStages * s.rows * bytesPerRow) + s.stages * s.keys * bytesPerKey +
               forBarriers <=
           hopper::maxSharedBytes;
  }

  /// A thread holds the scores of one step in fp32, and those of the previous one in 16 bits.
  bool fitsRegisters(const Schedule &s) const {
    constexpr int64_t forScalars = 28;
    constexpr std::array<int64_t, 4> available = {255, 232, 160, 112};
    return carriedRegisters + (s.held || s.packed ? bytesPerRow / 8 : 0) + s.keys / 2 +
               (s.overlaps() ? s.keys / 4 : 0) + forScalars <=
           available[s.rows / hopper::warpgroupRows - 1];
  }

  /// The features of a row's queries.
  int64_t headSize() const { return bytesPerRow / 2; }

  /// What was measured for other head sizes, as a formula.
  Costs estimateCosts(const Schedule &s) const {
    // More warpgroups hide more of each other's latency.
    constexpr std::array<int64_t, 4> shares = {100, 143, 185, 260};
    int64_t share = shares[s.rows / hopper::warpgroupRows - 1];
    return {2000, share * (8 + headSize() / 16), share * s.keys * (headSize() + 32) / 2400};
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

Schedule lowering::parseSchedule(std::string_view text) {
  Schedule parsed = Schedule::parse(text);
  checkOption(parsed.rows, "the rows of a block", hopper::warpgroupRows, hopper::maxTileSide);
  checkOption(parsed.rows * parsed.blocksOfTile(), "the rows of a tile", hopper::warpgroupRows,
              hopper::maxTileSide);
  checkOption(parsed.keys, "the keys of a step", hopper::productDepth, hopper::maxTileSide);
  if (parsed.packed && (parsed.paired || parsed.chained))
    throw InputError("a packed schedule can be neither paired nor chained");
  return parsed;
}

/// Adds `model`, with the sizes that were asked for, and then ever shorter steps.
static void addShorterSteps(Candidates &candidates, const Footprint &footprint, Candidate model,
                            int leastKeys, const CompileOptions &options) {
  for (int keys : {model.schedule.keys, 128, 96, 80, 64, 32}) {
    if (keys > model.schedule.keys)
      continue;
    Candidate next = model;
    Schedule &s = next.schedule;
    s.keys = options.tileKeys.value_or(keys);
    s.stages = options.stages.value_or(s.stages);
    if (!footprint.fitsShared(s))
      s.rowStages = 1;
    next.costs.step = model.costs.step * s.keys / model.schedule.keys;
    // What was asked for is tried even if it seems not to fit, so that the decline says why.
    bool lastResort = options.tileKeys || (keys == leastKeys && keys == 32 && candidates.empty());
    bool fits = keys >= leastKeys && footprint.fitsShared(s) && footprint.fitsRegisters(s);
    if ((lastResort || fits) &&
        llvm::none_of(candidates, [&](const Candidate &known) { return known.schedule == s; }))
      candidates.push_back(next);
    if (lastResort)
      break;
  }
}

/// `best`, and what to try if this program needs more registers than the one it was measured on.
static Candidates withFallbacks(const Footprint &footprint, Candidate best, bool isMeasured,
                                int leastKeys, const CompileOptions &options) {
  if (options.strict)
    best.schedule = best.schedule.strict();
  Candidates candidates;
  if (isMeasured && !options.tileKeys && !options.stages)
    candidates.push_back(best);
  Schedule &plain = best.schedule;
  plain.held = plain.chained = plain.lean = false;
  addShorterSteps(candidates, footprint, best, leastKeys, options);
  return candidates;
}

/// Few queries wait for memory, so as many keys are on their way as fit. The costs are those of the
/// smallest other entry, and a little more, so that it wins where there is nothing to pack.
static Candidates packedCandidates(const Footprint &footprint, const Candidate &smallest,
                                   const CompileOptions &options) {
  Candidate model{{.rows = hopper::warpgroupRows, .lazy = true, .packed = true}};
  model.costs = footprint.estimateCosts(model.schedule);
  if (smallest.schedule.rows == model.schedule.rows) {
    model.costs = smallest.costs;
    model.costs.step = smallest.costs.step * model.schedule.keys / smallest.schedule.keys;
  }
  model.costs.launch += 500;
  model.costs.step += model.costs.step / 8;
  Candidates candidates = withFallbacks(footprint, model, false, 32, options);
  for (Candidate &candidate : candidates)
    while (!options.stages && candidate.schedule.stages < 4) {
      Schedule deeper = candidate.schedule;
      ++deeper.stages;
      if (!footprint.fitsShared(deeper))
        break;
      candidate.schedule = deeper;
    }
  // Wide queries take many registers, and a step that waits for memory gains little from overlap.
  candidates.push_back(candidates.back());
  candidates.back().schedule.serial = true;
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
  if (!options.entries.empty() &&
      (options.tileRows || options.tileKeys || options.warpgroups || options.stages))
    throw InputError("a list of entries gives all their sizes, so no option can");
  if (options.entries.size() > maxEntries)
    throw InputError("a cubin has at most " + std::to_string(maxEntries) + " entries");
  for (const Schedule &entry : options.entries)
    if (options.strict && entry != entry.strict())
      throw InputError("the entry " + entry.spelling() + " is not strict");
  if (options.tuning)
    naming("the tuning file", [&] { return Tuning(*options.tuning); });
}

std::vector<Candidates> lowering::planEntries(tile::KernelOp kernel,
                                              const CompileOptions &options) {
  checkOptions(options);
  std::optional<int> rows = options.tileRows;
  if (options.warpgroups)
    rows = *options.warpgroups * hopper::warpgroupRows;

  Footprint footprint(kernel);
  std::vector<Candidates> entries;
  for (const Schedule &given : options.entries)
    entries.push_back({{given, footprint.estimateCosts(given)}});
  if (!entries.empty())
    return entries;

  // A third warpgroup pays only while its smaller share of registers leaves the steps long.
  auto leastKeys = [&](int tileRows) { return !rows && tileRows > 128 ? 96 : 32; };
  for (const Candidate &measured : (options.tuning ? Tuning(*options.tuning) : Tuning::shipped())
                                       .entriesFor(footprint.headSize(), isUneven(kernel)))
    if (!rows || (measured.schedule.rows == rows && entries.empty()))
      entries.push_back(
          withFallbacks(footprint, measured, true, leastKeys(measured.schedule.rows), options));
  if (entries.empty())
    for (int tileRows : rows ? std::vector{*rows} : std::vector{64, 128, 192}) {
      Schedule usual{.rows = tileRows, .lazy = true, .narrow = tileRows > 128 && isUneven(kernel)};
      entries.push_back(withFallbacks(footprint, {usual, footprint.estimateCosts(usual)}, false,
                                      leastKeys(tileRows), options));
    }
  std::erase_if(entries, [](const Candidates &candidates) { return candidates.empty(); });

  ScoreWork scores(kernel);
  if (!options.strict && !rows && !options.tileKeys && !options.stages && !entries.empty())
    scores.preferEager(entries.back(), footprint.headSize());
  if (!rows && !entries.empty() && schedule::HeadGroups::find(kernel))
    entries.push_back(packedCandidates(footprint, entries.front().front(), options));
  for (Candidates &candidates : entries)
    for (Candidate &candidate : candidates)
      scores.adapt(candidate.schedule, options.strict);
  return entries;
}
