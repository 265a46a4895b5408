// Turns a tile.kernel into a hopper.kernel whose blocks each make a fixed share of the tiles, so a
// launch needs no counter in memory. WorkOrder.h deals them out.

#include "passes/schedule/LaneBits.h"
#include "passes/schedule/Passes.h"
#include "passes/schedule/WorkOrder.h"

namespace resass::schedule {
#define GEN_PASS_DEF_MAPWORK
#include "passes/schedule/Passes.h.inc"
} // namespace resass::schedule

using namespace mlir;
using namespace resass;
using namespace resass::schedule;

/// A further wave costs a start, about 2.5 microseconds. It pays from this many operations on a
/// multiprocessor, a tenth of a millisecond's worth, counted as if all sequences were the longest.
static constexpr int64_t operationsOfLongLaunch = int64_t{1} << 29;
/// So many waves make up for multiprocessors that other streams hold.
static constexpr int64_t wavesOfLongLaunch = 3;
/// Lengths that only the device knows can be far more uneven than that.
static constexpr int64_t wavesOfUnknownLengths = 15;
/// A tile's start and end take about as long as this many keys.
static constexpr int64_t keysPerTile = 256;
/// The tiles that run together reach over about so many rows.
static constexpr int64_t bandRows = 2048;
/// Keeps every count, rounded up to a tile or a round, within an i32.
static constexpr int64_t maxWorkCount = 1 << 30;

static int64_t bytesReadPerKey(tile::KernelOp kernel) {
  int64_t bytes = 0;
  kernel.walk([&](tile::LoadOp load) {
    RankedTensorType type = load.getType();
    if (tile::dimensionOf(type, tile::Axis::Key) && !tile::dimensionOf(type, tile::Axis::Row))
      bytes += type.getNumElements() / tile::sizeOf(type, tile::Axis::Key) *
               type.getElementTypeBitWidth() / 8;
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

static Integer countWaves(ImplicitLocOpBuilder &b, tile::KernelOp kernel, Integer items,
                          Integer rows, Integer seats) {
  // A row takes one operation for each byte of a key and its value. Rows stand in for the keys
  // of a window.
  int64_t longKeys = operationsOfLongLaunch / kernel.getTileRows() / bytesReadPerKey(kernel);
  if (hopper::LastLongestMark::of(kernel))
    longKeys *= 2;
  IRMapping copies;
  for (scf::ForOp loop : kernel.getOps<scf::ForOp>())
    if (kernel.getColumnAxis() && hopper::isKnownAtLaunch(loop.getUpperBound()))
      rows = Integer(b, cloneScalar(b, loop.getUpperBound(), copies, [](Value) { return true; }));
  Integer rounds = items.ceilDiv(seats);
  Integer keys = rounds.zeroExtend() * (rows + keysPerTile).zeroExtend();
  Integer isUnknown = readsSizes(b, kernel);
  Integer wanted = isUnknown.select(keys.like(wavesOfUnknownLengths / 2), wavesOfLongLaunch);
  Integer most = isUnknown.select(seats.like(wavesOfUnknownLengths), wavesOfLongLaunch);
  return (keys * wanted / longKeys).min(most.min(rounds).zeroExtend()).truncate().max(1);
}

/// Wraps all but the scalar code of `body` in a test that some store has a row to write.
/// Returns the condition under which it has one, or null.
static Value skipUnwrittenTiles(Block *body, Value firstRow, Value firstColumn) {
  SmallVector<tile::StoreOp> stores;
  SetVector<Value> decisive;
  body->walk([&](tile::StoreOp store) {
    stores.push_back(store);
    for (tile::Axis axis : tile::axesOf(store.getValue().getType()))
      if (Value extent = tile::Access(store).extent(axis))
        decisive.insert_range(tile::sliceOf(extent));
  });
  auto isScalar = [&](Operation &op) {
    // A product's tables, such as that of each tile's expert, may end with the last written tile.
    if (isa<tile::ScalarLoadOp>(op) && firstColumn)
      return decisive.contains(op.getResult(0));
    return isPure(&op) &&
           llvm::all_of(
               op.getResultTypes(),
               [](Type type) { return type.isIntOrFloat() || isa<tile::ViewType>(type); }) &&
           op.getNumRegions() == 0;
  };
  SetVector<Operation *> work;
  for (Operation &op : body->without_terminator())
    if (!isScalar(op) ||
        llvm::any_of(op.getOperands(), [&](Value v) { return work.contains(v.getDefiningOp()); }))
      work.insert(&op);
  auto isPlain = [&](tile::StoreOp store) {
    return tile::Access(store).start(tile::Axis::Row).get() == firstRow &&
           store.getView().getParentBlock() == body;
  };
  if (stores.empty() || !llvm::all_of(stores, isPlain) ||
      llvm::any_of(decisive, [&](Value part) { return work.contains(part.getDefiningOp()); }))
    return {};

  auto b = ImplicitLocOpBuilder::atBlockTerminator(firstRow.getLoc(), body);
  auto reaches = [&](tile::Axis axis, Value first) {
    Integer most = Integer::constant(b, 0);
    for (tile::StoreOp store : stores) {
      tile::Access access(store);
      Value extent = access.has(axis) ? access.extent(axis) : Value();
      most = extent ? most.max(extent) : most.like(INT32_MAX);
    }
    return most > first;
  };
  Integer isWritten = reaches(tile::Axis::Row, firstRow);
  if (firstColumn)
    isWritten = isWritten & reaches(tile::Axis::Column, firstColumn);
  auto branch = b.create<scf::IfOp>(isWritten, /*withElseRegion=*/false);
  for (Operation *op : work)
    op->moveBefore(branch.thenYield());
  return branch.getCondition();
}

/// Most tiles of a batch with one long sequence are empty, and each test waits for a length from
/// memory. So `rounds` is cut into runs of 32, and each lane tests one round.
static void skipEmptyRounds(scf::ForOp rounds, Value item, Value items, Value isWritten,
                            Value isWorthwhile) {
  auto isInLoop = [&](Value value) { return !rounds.isDefinedOutsideOfLoop(value); };
  if (llvm::none_of(tile::sliceOf(isWritten),
                    [](Value part) { return part.getDefiningOp<tile::ScalarLoadOp>(); }))
    return;
  ImplicitLocOpBuilder b(rounds.getLoc(), rounds);
  Integer end(b, rounds.getUpperBound());
  auto runs = b.create<scf::ForOp>(rounds.getLowerBound(), end, end.like(hopper::warpThreads));
  rounds->moveBefore(runs.getBody()->getTerminator());
  b.setInsertionPoint(rounds);
  Value round = rounds.getInductionVar();
  auto choice = b.create<scf::IfOp>(b.getI32Type(), isWorthwhile, /*withElseRegion=*/true);
  b.setInsertionPointToStart(choice.elseBlock());
  b.create<scf::YieldOp>(Value(end.like(-1)));
  b.setInsertionPointToStart(choice.thenBlock());
  Value tested = collectBits(b, [&](Integer lane) {
    IRMapping copies;
    copies.map(round, Value(lane + runs.getInductionVar()));
    Integer own(b, cloneScalar(b, item, copies, isInLoop));
    Integer exists = own.unsignedBelow(items);
    // The other lanes repeat the first item's loads.
    copies.map(item, Value(exists.select(own, 0)));
    return exists & cloneScalar(b, isWritten, copies, isInLoop);
  });
  b.create<scf::YieldOp>(tested);

  b.setInsertionPoint(rounds);
  Integer first(b, runs.getInductionVar()), live(b, choice.getResult(0));
  rounds.setLowerBound(first + b.create<math::CountTrailingZerosOp>(Value(live)).getResult());
  Value zeros = b.create<math::CountLeadingZerosOp>(Value(live));
  rounds.setUpperBound((first + hopper::warpThreads - zeros).min(end));

  auto work = llvm::to_vector(llvm::make_pointer_range(rounds.getBody()->without_terminator()));
  b.setInsertionPointToStart(rounds.getBody());
  auto branch = b.create<scf::IfOp>(((live >> (Integer(b, round) - first)) & 1).equals(1),
                                    /*withElseRegion=*/false);
  for (Operation *op : work)
    op->moveBefore(branch.thenYield());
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

static void mapKernel(tile::KernelOp source, StringRef entry, int cluster, int resident) {
  ImplicitLocOpBuilder b(source.getLoc(), source);
  auto groups = source.getOps<hopper::GroupOp>();
  hopper::GroupOp group = groups.empty() ? nullptr : *groups.begin();
  auto kernel = b.create<hopper::KernelOp>(entry, source.getTileRows(), cluster, group != nullptr,
                                           IntegerAttr());
  b.createBlock(&kernel.getRegion());

  IRMapping copies;
  auto onHost = [&](Value value) {
    return Integer(b, cloneScalar(b, value, copies, [](Value) { return true; }));
  };
  tile::GridOp grid = tile::gridOf(source);
  auto gridSize = [&](unsigned axis) {
    return grid ? onHost(grid.getSizes()[axis]) : Integer(b, b.create<tile::GridDimOp>(axis));
  };
  // Planes run along the last of their axes first.
  auto planeAxes = llvm::to_vector(llvm::reverse(tile::planeAxes(source)));
  auto planeSizes = llvm::map_to_vector(planeAxes, gridSize);
  Integer allRows = gridSize(source.getRowAxis()).zeroExtend() * source.getBlockRows();
  Integer allPlanes = allRows.like(1), allColumns = allRows.like(1), across = allRows.like(1);
  for (Integer size : planeSizes)
    allPlanes = (allPlanes * size.zeroExtend()).min(maxWorkCount);
  if (source.getColumnAxis()) {
    allColumns = gridSize(*source.getColumnAxis()).zeroExtend() * *source.getBlockColumns();
    across = allColumns.ceilDiv(*source.getTileColumns());
  }
  // The condition is the same for all entries.
  Integer mostTiles =
      allRows.ceilDiv(hopper::warpgroupRows) * allColumns.ceilDiv(hopper::productDepth);
  b.create<tile::GuardOp>("work-count", "the grid has fewer than 2^30 rows and 2^30 tiles",
                          (allRows.max(allColumns) < maxWorkCount) &
                              (mostTiles.min(maxWorkCount) * allPlanes < maxWorkCount));

  Integer rows = allRows.truncate(), down = rows.ceilDiv(source.getTileRows());
  WorkSizes sizes{allPlanes.truncate(), down * across.truncate(), rows};
  Value groupSize;
  if (group) {
    groupSize = onHost(group.getSize());
    Integer &heads = planeSizes[llvm::find(planeAxes, group.getAxis()) - planeAxes.begin()];
    heads = heads / groupSize;
    sizes = {sizes.planes / groupSize, rows.like(1), rows};
    group.erase();
  }
  Integer items = sizes.planes * sizes.tiles;
  Integer seats = Integer(b, b.create<hopper::MultiprocessorsOp>()) * resident;
  if (cluster > 1)
    seats = (seats / cluster).max(1);
  seats = items.min(seats);
  // A grid without items launches nothing.
  Integer dealt = seats.max(1);
  Integer waves = countWaves(b, source, items, rows, dealt);
  auto lastLongest = hopper::LastLongestMark::of(source);
  b.create<hopper::GridOp>(seats * waves, items, lastLongest != nullptr, groupSize, resident);

  Share share(Integer(b, b.create<hopper::BlockIndexOp>()), items, dealt, waves);
  Integer mayBeSparse = readsSizes(b, source);
  mayBeSparse = mayBeSparse & (items > dealt * 2);
  auto work = b.create<scf::ForOp>(share.firstRound, share.endRound, items.like(1));
  b.setInsertionPointToStart(work.getBody());
  Integer item = share.itemOf(Integer(b, work.getInductionVar()), lastLongest != nullptr);
  Block *body = b.create<scf::IfOp>(item < items, /*withElseRegion=*/false).thenBlock();
  hopper::ItemMark::set(body->getParentOp());
  b.setInsertionPointToStart(body);
  WorkItem place = lastLongest ? orderByLength(item, sizes, dealt, bytesReadPerKey(source),
                                               lastLongest.getValue())
                               : orderByPlane(item, sizes);
  DenseMap<unsigned, Value> blockIds;
  for (auto [axis, size] : llvm::zip(planeAxes, planeSizes)) {
    Integer rest = axis == planeAxes.back() ? size.like(0) : divideByLaunchValue(place.plane, size);
    blockIds[axis] = place.plane - rest * size;
    place.plane = rest;
  }
  Value firstColumn;
  if (source.getColumnAxis()) {
    TilePlace own =
        orderInBands(place.tile, down, across.truncate(),
                     int64_t(llvm::bit_floor<uint64_t>(bandRows / source.getTileRows())));
    place.tile = own.down;
    firstColumn = own.across * *source.getTileColumns();
  }
  Integer firstRow = place.tile * source.getTileRows();
  std::optional<Integer> endRow;
  if (lastLongest && lastLongest.getValue() && source.getBlockRows() % source.getTileRows() != 0) {
    // Where tiles don't divide the rows, the short one is the first, which sees the fewest keys.
    Integer start = firstRow - (sizes.tiles * source.getTileRows() - rows);
    endRow = start + source.getTileRows();
    firstRow = start.max(0);
  }

  if (grid)
    grid.erase();
  body->getOperations().splice(b.getInsertionPoint(), source.getBody()->getOperations());
  source.erase();
  body->walk([&](Operation *op) {
    if (auto id = dyn_cast<tile::BlockIdOp>(op))
      id.replaceAllUsesWith(blockIds.at(id.getAxis()));
    else if (auto first = dyn_cast<tile::FirstRowOp>(op))
      first.replaceAllUsesWith(Value(firstRow));
    else if (auto first = dyn_cast<tile::FirstColumnOp>(op))
      first.replaceAllUsesWith(firstColumn);
    else if (auto store = dyn_cast<tile::StoreOp>(op); store && endRow) {
      b.setInsertionPointAfterValue(store.getView());
      tile::Access(store).clip(b, tile::Axis::Row, *endRow);
    }
  });
  hoistLaunchValues(work);
  if (Value isWritten = skipUnwrittenTiles(body, firstRow, firstColumn))
    skipEmptyRounds(work, item, items, isWritten, mayBeSparse);
  eraseUnused(kernel);
}

namespace {
struct MapWorkPass : schedule::impl::MapWorkBase<MapWorkPass> {
  using Base::Base;

  void runOnOperation() override {
    for (tile::KernelOp kernel : llvm::to_vector(getOperation().getOps<tile::KernelOp>()))
      mapKernel(kernel, entry, cluster, resident);
  }
};
} // namespace
