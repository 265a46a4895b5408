#include "lowering/launch/Regions.h"

#include "lowering/launch/Launch.h"
#include "support/Error.h"

using namespace mlir;
using namespace resass;
using namespace resass::lowering;

namespace {

class RegionFinder {
public:
  RegionFinder(tile::KernelOp kernel, sidecar::ExprPool &pool)
      : kernel(kernel), pool(pool), zero(pool, pool.constant(0, 64)) {
    for (unsigned axis : tile::planeAxes(kernel))
      last[axis] = gridSize(axis) - word(1);
    for (tile::WindowOp window : kernel.getOps<tile::WindowOp>())
      dropIdleEnd(window.getRows());
    kernel.walk([&](tile::LoadOp load) {
      if (tile::Access access(load); kernel.getColumnAxis() && access.has(tile::Axis::Key))
        llvm::for_each(boundsOfKeys(access), [&](Value bound) { dropIdleEnd(bound); });
    });
  }

  std::optional<MemoryRegion> describe(const tile::Access &access);
  std::optional<MemoryRegion> describe(tile::ScalarLoadOp load);

private:
  /// A block's position, and then a row. What isn't set is zero.
  using Position = std::array<std::optional<sidecar::Expr>, 9>;

  Formula word(int64_t number) { return {pool, pool.constant(number)}; }
  Formula gridSize(unsigned axis) { return {pool, ExprExporter(pool).gridSize(kernel, axis)}; }
  static Formula widened(Formula word) { return word.cast(sidecar::Op::ExtSI, 64); }

  std::optional<Formula> tryAt(const Position &position, Value value);
  /// Zero if the host can't compute it.
  Formula at(const Position &position, Value value) {
    unsigned width = value.getType().getIntOrFloatBitWidth();
    return tryAt(position, value).value_or(Formula(pool, pool.constant(0, width)));
  }
  void dropIdleEnd(Value storedRows);
  static SmallVector<Value> boundsOfKeys(const tile::Access &access);
  Formula countAlong(const tile::Access &access, tile::Axis axis);
  MemoryRegion regionAt(Formula start, Formula runBytes);
  void addAxis(MemoryRegion &region, Formula stride, Formula distance);

  tile::KernelOp kernel;
  sidecar::ExprPool &pool;
  Formula zero;
  Position first, last;
};

std::optional<Formula> RegionFinder::tryAt(const Position &position, Value value) {
  ExprExporter exportValue(pool, [&](Value part) -> std::optional<sidecar::Expr> {
    if (isa<BlockArgument>(part) && part.getType().isInteger(32))
      return position.back().value_or(word(0));
    if (auto id = part.getDefiningOp<tile::BlockIdOp>())
      return position[id.getAxis()].value_or(word(0));
    if (auto load = part.getDefiningOp<tile::ScalarLoadOp>())
      return at(position, load.getEnabled()).select(word(0), at(position, load.getOtherwise()));
    return std::nullopt;
  });
  try {
    return Formula(pool, exportValue(value));
  } catch (const Decline &decline) {
    if (decline.cause != "launch-expression")
      throw;
    return std::nullopt;
  }
}

/// A grid may reach past its tensors, with blocks that end at once. Then only the first counts.
void RegionFinder::dropIdleEnd(Value storedRows) {
  Formula ofFirst = at(first, storedRows), ofLast = at(last, storedRows);
  if ((ofFirst - ofLast).is(0))
    return;
  Formula isIdle = (ofLast <= word(0)) & (word(1) <= ofFirst);
  for (std::optional<sidecar::Expr> &index : last)
    if (index)
      index = isIdle.select(word(0), {pool, *index});
}

static tile::WindowOp windowAround(const tile::Access &access) {
  return access.op->getParentOfType<tile::LoopOp>().getWindow().getDefiningOp<tile::WindowOp>();
}

SmallVector<Value> RegionFinder::boundsOfKeys(const tile::Access &access) {
  SmallVector<Value> bounds = {windowAround(access).getBody()->getTerminator()->getOperand(1)};
  if (Value extent = access.extent(tile::Axis::Key))
    bounds.push_back(extent);
  return bounds;
}

Formula RegionFinder::countAlong(const tile::Access &access, tile::Axis axis) {
  Formula rows = gridSize(kernel.getRowAxis()) * word(kernel.getBlockRows());
  SmallVector<Value> bounds;
  if (axis == tile::Axis::Key) {
    Position lastRow;
    lastRow.back() = (rows.min(at(first, windowAround(access).getRows())) - word(1)).max(word(0));
    bounds = boundsOfKeys(access);
    rows = at(lastRow, bounds.front());
    // Blocks that share out the keys leave the last one fewest.
    if (kernel.getColumnAxis())
      rows = rows.min(at(last, bounds.front()));
    int64_t repeats = access.repeats(axis);
    if (auto loop = access.op->getParentOfType<tile::LoopOp>(); loop.getFixed()) {
      Position lastStep = last;
      lastStep.back() = rows - word(loop.getStep());
      rows = (rows <= word(0))
                 .select(word(0), at(lastStep, access.start(axis).get()) +
                                      word(llvm::divideCeil(loop.getStep(), repeats)));
    } else if (repeats > 1) {
      rows = (rows + word(repeats - 1)).apply(sidecar::Op::DivSI, word(repeats));
    }
    if (kernel.getColumnAxis() && bounds.size() > 1)
      rows = rows.min(at(last, bounds.back()));
  } else if (axis == tile::Axis::Column) {
    rows = gridSize(*kernel.getColumnAxis()) * word(*kernel.getBlockColumns());
  } else if (axis == tile::Axis::Feature) {
    rows = word(access.view.getType().getWidth());
  }
  if (Value extent = access.extent(axis))
    rows = rows.min(at(first, bounds.emplace_back(extent)));
  if (auto store = dyn_cast<tile::StoreOp>(access.op);
      store && store.getShuffle() && axis == tile::Axis::Key) {
    int64_t block = store.getShuffle()->front();
    rows = (rows + word(block - 1)) & word(-block);
  }
  Formula isOnDevice(pool, pool.constant(0, 1));
  for (Value bound : bounds)
    for (Value part : tile::sliceOf(bound))
      if (auto load = part.getDefiningOp<tile::ScalarLoadOp>())
        isOnDevice = isOnDevice | at(first, load.getEnabled());
  return widened(rows.max(isOnDevice.cast(sidecar::Op::ExtUI, 32)));
}

MemoryRegion RegionFinder::regionAt(Formula start, Formula runBytes) {
  // `low` and `end` count from the start until all axes are there, so that a launch with other
  // pointers evaluates little again.
  return {{pool, pool.constant(1, 1)}, zero, runBytes, runBytes, {}, start, start, zero, {}};
}

void RegionFinder::addAxis(MemoryRegion &region, Formula stride, Formula distance) {
  region.axes.push_back({stride.magnitude(), distance.magnitude()});
  region.low = region.low + distance.min(zero);
  region.end = region.end + distance.max(zero);
}

std::optional<MemoryRegion> RegionFinder::describe(const tile::Access &access) {
  tile::ViewOp view = access.view;
  std::optional<Formula> base = tryAt(first, view.getBase());
  if (!base)
    return std::nullopt;

  bool isWide = access.axes.size() == 2;
  Formula columns = isWide ? countAlong(access, access.axes.back()) : zero.like(1);
  MemoryRegion region = regionAt(*base, columns * zero.like(view.getType().getElementBytes()));
  region.access = access;
  Formula rows = countAlong(access, access.axes.front());
  // Only the device knows which rows a table names.
  if (access.lookup())
    rows = rows.min(zero.like(1));
  region.exists = zero.like(1) <= (view.getType().hasWidth() ? rows : rows.min(columns));
  region.rowStride = at(first, view.getStride());
  addAxis(region, region.rowStride, (rows - zero.like(1)) * region.rowStride);

  Formula toFirst = zero, toLast = zero;
  auto addIndex = [&](Value index, Formula stride) {
    Formula from = widened(at(first, index)) * stride, to = widened(at(last, index)) * stride;
    toFirst = toFirst + from;
    toLast = toLast + to;
    if (!(to - from).is(0))
      addAxis(region, stride, to - from);
  };
  addIndex(view.getOffset(), region.rowStride);
  for (auto [index, stride] : llvm::zip(view.getIndices(), view.getStrides()))
    addIndex(index, at(first, stride));
  // The base of a narrow view holds the block's position.
  for (unsigned axis : tile::planeAxes(kernel)) {
    Position next, far;
    next[axis] = word(1);
    far[axis] = last[axis];
    Formula distance = tryAt(far, view.getBase()).value_or(*base) - *base;
    toLast = toLast + distance;
    if (!distance.is(0))
      addAxis(region, at(next, view.getBase()) - *base, distance);
  }
  region.firstStart = *base + toFirst;
  region.lastStart = *base + toLast;
  region.low = region.firstStart + region.low;
  region.end = region.firstStart + region.end;
  return region;
}

std::optional<MemoryRegion> RegionFinder::describe(tile::ScalarLoadOp load) {
  std::optional<Formula> address = tryAt(first, load.getAddress());
  if (!address)
    return std::nullopt;
  MemoryRegion region = regionAt(*address, zero.like(4));
  region.exists = at(first, load.getEnabled());
  region.low = *address;
  region.end = *address + region.runBytes;
  return region;
}

} // namespace

LaunchRegions lowering::findRegions(tile::KernelOp kernel, sidecar::ExprPool &pool) {
  RegionFinder finder(kernel, pool);
  LaunchRegions regions;
  auto add = [&](auto access, std::vector<MemoryRegion> &list) {
    if (std::optional<MemoryRegion> region = finder.describe(access))
      list.push_back(*region);
  };
  kernel.walk([&](tile::LoadOp load) { add(tile::Access(load), regions.views); });
  kernel.walk([&](tile::StoreOp store) { add(tile::Access(store), regions.views); });
  // A search may read hundreds of integers, which the kernel tests itself.
  constexpr size_t mostWords = 24;
  kernel.walk([&](tile::ScalarLoadOp load) {
    if (regions.words.size() < mostWords || tile::isReal(load))
      add(load, regions.words);
  });
  return regions;
}
