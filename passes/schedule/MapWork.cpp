// Turns a tile.kernel into a hopper.kernel with one block per multiprocessor, or a few in a row.
// Each walks a fixed share of the items (tiles of rows), so a launch needs no counter in memory.
//
// A plane is one point of the two grid axes that aren't rows. Its tiles read the same keys, so
// they run at the same time, and meet in the L2 cache.

#include "passes/schedule/Integer.h"
#include "passes/schedule/Passes.h"

namespace resass::schedule {
#define GEN_PASS_DEF_MAPWORK
#include "passes/schedule/Passes.h.inc"
} // namespace resass::schedule

using namespace mlir;
using namespace resass;
using namespace resass::schedule;

/// What the planes that run together may read: about half of the L2 cache.
static constexpr int64_t cacheShareBytes = 24 << 20;
/// Blocks for each multiprocessor where the GPU evens out the work. With 4 or 8, a block's few
/// items fall in step with the order by length, and some launches get slower.
static constexpr int64_t balancingWaves = 16;
/// Those blocks pay for their starts from this many operations on a multiprocessor, half a
/// millisecond's worth, counted as if all sequences had the greatest length.
static constexpr int64_t leastBalancedOperations = int64_t{1} << 31;
/// Keeps every count, rounded up to a tile or a round, within an i32.
static constexpr int64_t maxWorkCount = 1 << 30;

/// `n / d` for 0 <= n < 2^31 and d > 0. The host divides once, and the device only multiplies.
static Integer divideByLaunchValue(Integer n, Integer d) {
  Integer divisor = d.zeroExtend();
  Integer reciprocal = divisor.like(INT64_MAX) / divisor + 1;
  Integer wide = n.zeroExtend();
  Integer low = (wide * reciprocal.truncate().zeroExtend()) >> 32;
  Integer high = wide * (reciprocal >> 32).truncate().zeroExtend();
  return ((high + low) >> 31).truncate();
}

namespace {

struct WorkItem {
  Integer plane, tile;
};

struct WorkSizes {
  Integer planes, tiles, rows;
};

} // namespace

static WorkItem orderByPlane(Integer item, const WorkSizes &sizes) {
  Integer plane = divideByLaunchValue(item, sizes.tiles);
  return {plane, item - plane * sizes.tiles};
}

/// Orders the items by length within sections of planes that fit the cache. Sections fall and rise
/// in turn, so that neighbouring items are always alike, and the last section falls.
static WorkItem orderByLength(Integer item, const WorkSizes &sizes, Integer blocks,
                              int64_t bytesPerKey, bool lastLongest) {
  // The number of keys may be known only on the device; the number of rows stands in for it.
  Integer fitting = item.like(cacheShareBytes / bytesPerKey) / sizes.rows;
  Integer sections = sizes.planes.ceilDiv(fitting.max(1));
  // In a section of two rounds each block gets a long item and a short one. Sections that fell and
  // rose in step with the rounds would give one block all the long items.
  Integer rounds = sizes.planes * sizes.tiles / blocks;
  sections = sections.min((rounds + 1) >> 1);
  Integer planes = sizes.planes.ceilDiv(sections);
  Integer lastSection = sizes.planes.ceilDiv(planes) - 1;
  Integer lastPlanes = sizes.planes - lastSection * planes;

  Integer sectionItems = planes * sizes.tiles;
  Integer section = divideByLaunchValue(item, sectionItems);
  Integer rest = item - section * sectionItems;
  Integer isLast = section.equals(lastSection);
  Integer rankInLast = divideByLaunchValue(rest, lastPlanes);
  Integer rank = isLast.select(rankInLast, divideByLaunchValue(rest, planes));
  Integer firstPlane = section * planes;
  Integer plane = firstPlane + (rest - rank * isLast.select(lastPlanes, planes));
  Integer reversed = ((section ^ lastSection) & 1).equals(lastLongest ? 0 : 1);
  return {plane, reversed.select(sizes.tiles - 1 - rank, rank)};
}

static int64_t bytesReadPerKey(tile::KernelOp kernel) {
  int64_t bytes = 0;
  kernel.walk([&](tile::LoadOp load) {
    RankedTensorType type = load.getType();
    if (tile::axesOf(type).front() == tile::Axis::Key)
      bytes += type.getNumElements() / type.getDimSize(0) * type.getElementTypeBitWidth() / 8;
  });
  return std::max<int64_t>(bytes, 1);
}

/// Whether a launch reads sizes from device memory. A word that is used only as a real is none.
static Integer readsSizes(ImplicitLocOpBuilder &b, tile::KernelOp kernel) {
  Integer any = Integer::constant(b, 0, 1);
  IRMapping copies;
  for (tile::ScalarLoadOp load : kernel.getOps<tile::ScalarLoadOp>())
    if (hopper::isKnownAtLaunch(load.getEnabled()) &&
        !llvm::all_of(load->getUsers(), llvm::IsaPred<arith::BitcastOp>))
      any = Integer(b, cloneScalar(b, load.getEnabled(), copies, [](Value) { return true; })) | any;
  return any;
}

/// How many blocks follow each other on a multiprocessor. Fixed shares can't even out sizes that
/// only the device knows, but the GPU does when it hands out blocks.
static Integer countWaves(ImplicitLocOpBuilder &b, tile::KernelOp kernel, Integer items,
                          Integer rows, Integer seats) {
  // A row takes one operation for each byte of a key and its value. Rows stand in for keys.
  int64_t leastKeys = leastBalancedOperations / kernel.getTileRows() / bytesReadPerKey(kernel);
  Integer least = seats.zeroExtend() * leastKeys, keysOfItem = rows.zeroExtend();
  Integer isLong = items.zeroExtend() * keysOfItem > least;
  return (isLong & readsSizes(b, kernel)).select(seats.like(balancingWaves), 1);
}

/// Wraps all but the scalar code of `body` in a test that some store has a row to write.
static void skipUnwrittenTiles(Block *body, Value firstRow) {
  auto isScalar = [](Operation &op) {
    return isPure(&op) &&
           llvm::all_of(
               op.getResultTypes(),
               [](Type type) { return type.isIntOrFloat() || isa<tile::ViewType>(type); }) &&
           op.getNumRegions() == 0;
  };
  SmallVector<tile::StoreOp> stores;
  body->walk([&](tile::StoreOp store) { stores.push_back(store); });
  SetVector<Operation *> work;
  for (Operation &op : body->without_terminator())
    if (!isScalar(op) ||
        llvm::any_of(op.getOperands(), [&](Value v) { return work.contains(v.getDefiningOp()); }))
      work.insert(&op);
  auto isPlain = [&](tile::StoreOp store) {
    Operation *view = store.getView().getDefiningOp();
    return store.getStart() == firstRow && view->getBlock() == body && !work.contains(view);
  };
  if (stores.empty() || !llvm::all_of(stores, isPlain))
    return;

  auto b = ImplicitLocOpBuilder::atBlockTerminator(firstRow.getLoc(), body);
  Integer rows = Integer::constant(b, 0);
  for (tile::StoreOp store : stores)
    rows = rows.max(store.getView().getDefiningOp<tile::ViewOp>().getRows());
  auto branch = b.create<scf::IfOp>(rows > firstRow, /*withElseRegion=*/false);
  for (Operation *op : work)
    op->moveBefore(branch.thenYield());
}

static void clipRows(tile::ViewOp view, Value end) {
  ImplicitLocOpBuilder b(view.getLoc(), view);
  view.getRowsMutable().assign(Integer(b, end).min(view.getRows()));
}

/// Moves what the host computes out of `work`.
static void hoistLaunchValues(Operation *work) {
  work->walk([&](Operation *op) {
    auto isOutside = [&](Value value) {
      return !work->isAncestor(value.getParentBlock()->getParentOp());
    };
    if (isa<tile::GuardOp, tile::FactOp>(op) ||
        (hopper::isHostOp(op) && llvm::all_of(op->getOperands(), isOutside)))
      op->moveBefore(work);
  });
}

static void mapKernel(tile::KernelOp source, StringRef entry, int cluster) {
  ImplicitLocOpBuilder b(source.getLoc(), source);
  auto groups = source.getOps<hopper::GroupOp>();
  hopper::GroupOp group = groups.empty() ? nullptr : *groups.begin();
  auto kernel = b.create<hopper::KernelOp>(entry, source.getTileRows(), cluster, group != nullptr,
                                           IntegerAttr());
  b.createBlock(&kernel.getRegion());

  // Planes run along the higher of their two axes first.
  unsigned rowAxis = source.getRowAxis(), innerAxis = rowAxis == 2 ? 1 : 2;
  auto gridSize = [&](unsigned axis) { return Integer(b, b.create<tile::GridDimOp>(axis)); };
  Integer inner = gridSize(innerAxis), outer = gridSize(3 - rowAxis - innerAxis);
  Integer rowBlocks = gridSize(rowAxis);
  Integer allRows = rowBlocks.zeroExtend() * source.getBlockRows();
  Integer allPlanes = inner.zeroExtend() * outer.zeroExtend();
  Integer fewRows = allRows < maxWorkCount;
  Integer fewItems = allRows.ceilDiv(hopper::warpgroupRows) * allPlanes < maxWorkCount;
  b.create<tile::GuardOp>("work-count", "the grid has fewer than 2^30 rows and 2^30 tiles",
                          fewRows & fewItems);

  Integer rows = allRows.truncate();
  WorkSizes sizes{allPlanes.truncate(), rows.ceilDiv(source.getTileRows()), rows};
  Value groupSize;
  if (group) {
    IRMapping copies;
    groupSize = cloneScalar(b, group.getSize(), copies, [](Value) { return true; });
    if (group.getAxis() == innerAxis)
      inner = inner / groupSize;
    sizes = {sizes.planes / groupSize, rows.like(1), rows};
    group.erase();
  }
  Integer items = sizes.planes * sizes.tiles;
  Integer seats(b, b.create<hopper::MultiprocessorsOp>());
  if (cluster > 1)
    seats = (seats / cluster).max(1);
  Integer resident = items.min(seats);
  Integer blocks = items.min(seats * countWaves(b, source, items, rows, seats));
  auto lastLongest = source->getAttrOfType<BoolAttr>(lastLongestMark);
  b.create<hopper::GridOp>(blocks, items, lastLongest != nullptr, groupSize);

  Integer zero = items.like(0);
  Integer rounds = items.ceilDiv(blocks);
  auto work = b.create<scf::ForOp>(zero, rounds, items.like(1));
  b.setInsertionPointToStart(work.getBody());
  Integer round(b, work.getInductionVar());
  Integer seat(b, b.create<hopper::BlockIndexOp>());
  if (lastLongest) {
    // Every other round is dealt backwards: the block with the longest item gets the shortest next.
    Integer backwards = blocks - 1 - seat;
    seat = (round & 1).equals(0).select(seat, backwards);
  }
  Integer item = round * blocks + seat;
  Block *body = b.create<scf::IfOp>(item < items, /*withElseRegion=*/false).thenBlock();
  b.setInsertionPointToStart(body);
  WorkItem place = lastLongest ? orderByLength(item, sizes, resident, bytesReadPerKey(source),
                                               lastLongest.getValue())
                               : orderByPlane(item, sizes);
  Integer outerId = divideByLaunchValue(place.plane, inner);
  Value innerId = place.plane - outerId * inner;
  Integer firstRow = place.tile * source.getTileRows();
  std::optional<Integer> endRow;
  if (lastLongest && lastLongest.getValue() && source.getBlockRows() % source.getTileRows() != 0) {
    // Where tiles don't divide the rows, the short one is the first, which sees the fewest keys.
    Integer start = firstRow - (sizes.tiles * source.getTileRows() - rows);
    endRow = start + source.getTileRows();
    firstRow = start.max(0);
  }

  body->getOperations().splice(b.getInsertionPoint(), source.getBody()->getOperations());
  source.erase();
  body->walk([&](Operation *op) {
    if (auto id = dyn_cast<tile::BlockIdOp>(op))
      id.replaceAllUsesWith(id.getAxis() == innerAxis ? innerId : Value(outerId));
    else if (auto first = dyn_cast<tile::FirstRowOp>(op))
      first.replaceAllUsesWith(Value(firstRow));
    else if (auto store = dyn_cast<tile::StoreOp>(op); store && endRow)
      clipRows(store.getView().getDefiningOp<tile::ViewOp>(), *endRow);
  });
  hoistLaunchValues(work);
  skipUnwrittenTiles(body, firstRow);
  eraseUnused(kernel);
}

namespace {
struct MapWorkPass : schedule::impl::MapWorkBase<MapWorkPass> {
  using Base::Base;

  void runOnOperation() override {
    for (tile::KernelOp kernel : llvm::to_vector(getOperation().getOps<tile::KernelOp>()))
      mapKernel(kernel, entry, cluster);
  }
};
} // namespace
