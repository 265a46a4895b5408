#include "lowering/launch/Overlap.h"

#include "lowering/launch/Regions.h"

using namespace resass;
using namespace resass::lowering;

/// Each row of `output` begins where the same row of `queries` does. A tile has read its queries
/// before it stores, and the results of rows that it doesn't store are dropped.
static Formula isInPlace(const MemoryRegion &output, const MemoryRegion &queries) {
  Formula isOneRow = output.axes.front().span.equals(output.low.like(0));
  return output.firstStart.equals(queries.firstStart) & output.lastStart.equals(queries.lastStart) &
         (output.rowStride.equals(queries.rowStride) | isOneRow);
}

static Formula areApart(const MemoryRegion &a, const MemoryRegion &b) {
  return (a.end <= b.low) | (b.end <= a.low);
}

static Formula isAbsent(const MemoryRegion &region) {
  return region.exists.equals(region.exists.like(0));
}

/// Whether the two take different parts of each `period` bytes, as slices of one tensor do.
static Formula areInterleaved(const MemoryRegion &a, const MemoryRegion &b, Formula period) {
  Formula zero = period.like(0);
  auto extentOf = [&](const MemoryRegion &region) {
    Formula extent = region.runBytes;
    for (const MemoryRegion::Axis &axis : region.axes)
      extent = extent + (axis.stride % period).equals(zero).select(zero, axis.span);
    return extent;
  };
  Formula distance = (b.low % period + period - a.low % period) % period;
  return (extentOf(a) <= distance) & (distance + extentOf(b) <= period);
}

/// The runtime evaluates `thorough` only if `quick` doesn't hold.
static Formula eitherInTurn(Formula quick, Formula thorough) {
  return quick.select(quick.like(1), thorough);
}

static Formula viewsAreClear(llvm::ArrayRef<MemoryRegion> views, Formula always) {
  // Slices of one tensor share its strides, so those of the wide outputs are enough.
  std::vector<Formula> periods;
  for (const MemoryRegion &view : views)
    if (view.isWritten() && view.access->axes.size() == 2)
      for (const MemoryRegion::Axis &axis : view.axes)
        periods.push_back(axis.stride.max(axis.stride.like(1)));

  Formula quick = always, thorough = always;
  for (const MemoryRegion &output : views)
    for (const MemoryRegion &other : views) {
      if (!output.isWritten() || (other.isWritten() && &other <= &output))
        continue;
      Formula isSafe = areApart(output, other);
      if (tile::mayBeInPlace(*other.access, *output.access))
        isSafe = isSafe | isInPlace(output, other);
      quick = quick & isSafe;
      for (Formula period : periods)
        isSafe = isSafe | areInterleaved(output, other, period);
      thorough = thorough & (isSafe | isAbsent(output) | isAbsent(other));
    }
  return eitherInTurn(quick, thorough);
}

static Formula wordsAreClear(const LaunchRegions &regions, Formula always) {
  Formula areAbsent = always, areClear = always;
  for (const MemoryRegion &word : regions.words) {
    Formula isClear = always;
    for (const MemoryRegion &view : regions.views)
      if (view.isWritten())
        isClear = isClear & (areApart(view, word) | isAbsent(view));
    areAbsent = areAbsent & isAbsent(word);
    areClear = areClear & (isClear | isAbsent(word));
  }
  return eitherInTurn(areAbsent, areClear);
}

void lowering::guardOverlap(tile::KernelOp kernel, sidecar::Sidecar &sidecar) {
  LaunchRegions regions = findRegions(kernel, sidecar.exprs);
  Formula always(sidecar.exprs, sidecar.exprs.constant(1, 1));
  sidecar.guards.push_back({"overlap",
                            "no output lies over another or over an input, except row by row over "
                            "the queries or an addend",
                            viewsAreClear(regions.views, always)});
  if (!regions.words.empty())
    sidecar.guards.push_back({"overlap-table",
                              "no output lies over a table, such as lengths or a bias",
                              wordsAreClear(regions, always)});
}
