// In a mixture of experts each block of rows has a matrix of its own, so it is a plane, and a tile
// can't be taller. It then waits for that matrix. But neighbouring blocks mostly have the same one.
// So planes are taken in groups that would fill a tile, and within a group each run of planes that
// agree in all but their rows becomes one tile:
//
//   expert   0 0 | 0 1 | 1 1      the first plane of a run makes it,
//   tiles    ^-^   ^ ^   ^-^      and the others have no rows
//
// The groups' first planes are numbered first, so that tiles with rows are dealt evenly.

#include "passes/schedule/JoinPlanes.h"

#include "dialects/support/Witness.h"
#include "mlir/IR/Matchers.h"
#include "passes/schedule/Passes.h"
#include "passes/schedule/WorkOrder.h"

namespace resass::schedule {
#define GEN_PASS_DEF_JOINPLANES
#include "passes/schedule/Passes.h.inc"
} // namespace resass::schedule

using namespace mlir;
using namespace resass;
using namespace resass::schedule;

static SmallVector<tile::Access> accessesOfRows(tile::KernelOp kernel) {
  SmallVector<tile::Access> all;
  kernel.walk([&](tile::LoadOp load) { all.emplace_back(load); });
  kernel.walk([&](tile::StoreOp store) { all.emplace_back(store); });
  llvm::erase_if(all, [](const tile::Access &access) { return !access.has(tile::Axis::Row); });
  return all;
}

std::optional<unsigned> schedule::axisToJoin(tile::KernelOp kernel) {
  tile::GridOp grid = tile::gridOf(kernel);
  SmallVector<tile::Access> accesses = accessesOfRows(kernel);
  auto isLookedUp = [](const tile::Access &access) {
    return access.axes.front() == tile::Axis::Row && access.lookup() &&
           access.extent(tile::Axis::Row) && access.repeats(tile::Axis::Row) == 1;
  };
  auto onlyStarts = [](tile::FirstRowOp first) {
    return llvm::all_of(first->getUsers(), llvm::IsaPred<tile::LoadOp, tile::StoreOp>);
  };
  if (!grid || !kernel.getColumnAxis() || accesses.empty() || !llvm::all_of(accesses, isLookedUp) ||
      !matchPattern(grid.getSizes()[kernel.getRowAxis()], m_One()) ||
      !llvm::all_of(kernel.getOps<tile::FirstRowOp>(), onlyStarts))
    return std::nullopt;
  std::optional<unsigned> axis;
  for (Value value : tile::sliceOf(inputsOf(accesses.back().lookup()).getArrayRef()))
    if (auto id = value.getDefiningOp<tile::BlockIdOp>())
      axis = std::max(axis.value_or(0), id.getAxis());
  return axis;
}

namespace {

class PlaneJoiner {
public:
  PlaneJoiner(tile::KernelOp kernel, unsigned axis, int64_t size)
      : kernel(kernel), axis(axis), size(size), blockRows(kernel.getBlockRows()),
        accesses(accessesOfRows(kernel)), b(kernel.getLoc(), kernel) {}

  void run();

private:
  /// A plane's scalars. Those that don't lead to its rows are read only if it has any.
  struct Member {
    IRMapping values;
    Integer hasRows;
  };

  void analyse();
  Member evaluate(Integer plane, Integer exists);
  Integer agree(const Member &first, const Member &second);
  Value joinedLookup(const tile::Access &access, ArrayRef<Member> run);

  tile::KernelOp kernel;
  unsigned axis;
  int64_t size, blockRows;
  SmallVector<tile::Access> accesses;
  ImplicitLocOpBuilder b;
  /// The scalars that depend on the plane, and their uses for anything but finding rows.
  SetVector<Value> ofPlane;
  SmallVector<OpOperand *> sharedUses;
  SmallVector<Value> storedRows;
};

/// Also gathers the scalars ahead of all tiles, and leaves the builder between them.
void PlaneJoiner::analyse() {
  Operation *rest = *kernel.getOps<tile::FirstRowOp>().begin();
  for (Operation &op : llvm::make_early_inc_range(*kernel.getBody())) {
    auto isEarly = [&](Value x) { return x.getDefiningOp()->isBeforeInBlock(rest); };
    if (!isScalarOfPlane(op) || !llvm::all_of(op.getOperands(), isEarly))
      continue;
    if (rest->isBeforeInBlock(&op))
      op.moveBefore(rest);
    auto id = dyn_cast<tile::BlockIdOp>(op);
    if ((id && id.getAxis() == axis) ||
        llvm::any_of(op.getOperands(), [&](Value x) { return ofPlane.contains(x); }))
      ofPlane.insert_range(op.getResults());
  }
  b.setInsertionPoint(rest);

  DenseSet<OpOperand *> rowBounds;
  for (const tile::Access &access : accesses) {
    rowBounds.insert(&access.view.getRowsMutable()[0]);
    if (isa<tile::StoreOp>(access.op))
      storedRows.push_back(access.view.getRows());
  }
  for (Value value : ofPlane)
    for (OpOperand &use : value.getUses()) {
      Operation *user = use.getOwner();
      bool findsRows = rowBounds.contains(&use) || isa<tile::WindowOp>(user) ||
                       llvm::any_of(accesses, [&](const tile::Access &access) {
                         return access.lookup() == user->getParentOp();
                       });
      if (!findsRows && !(user->getNumResults() && ofPlane.contains(user->getResult(0))))
        sharedUses.push_back(&use);
    }
}

PlaneJoiner::Member PlaneJoiner::evaluate(Integer plane, Integer exists) {
  Member member{{}, exists};
  SetVector<Value> ofRows = tile::sliceOf(storedRows);
  auto repeat = [&](bool leadsToRows) {
    for (Value value : ofPlane) {
      if (ofRows.contains(value) != leadsToRows)
        continue;
      if (value.getDefiningOp<tile::BlockIdOp>()) {
        member.values.map(value, Value(plane));
      } else if (auto load =
                     dyn_cast<tile::ScalarLoadOp>(b.clone(*value.getDefiningOp(), member.values))) {
        OpBuilder::InsertionGuard guard(b);
        b.setInsertionPoint(load);
        load.getEnabledMutable().set(member.hasRows & load.getEnabled());
      }
    }
  };
  repeat(true);
  Integer rows = plane.like(0);
  for (Value bound : storedRows)
    rows = rows.max(member.values.lookupOrDefault(bound));
  member.hasRows = exists & (rows > 0);
  repeat(false);
  return member;
}

Integer PlaneJoiner::agree(const Member &first, const Member &second) {
  Integer same = first.hasRows & second.hasRows;
  for (OpOperand *use : sharedUses) {
    Type bits = b.getIntegerType(use->get().getType().getIntOrFloatBitWidth());
    auto bitsOf = [&](const Member &member) {
      return Integer(b, b.createOrFold<arith::BitcastOp>(bits, member.values.lookup(use->get())));
    };
    Integer own = bitsOf(first);
    same = same & own.equals(bitsOf(second));
  }
  return same;
}

/// Finds a row through the table of its own plane.
Value PlaneJoiner::joinedLookup(const tile::Access &access, ArrayRef<Member> run) {
  OpBuilder::InsertionGuard guard(b);
  tile::LookupOp old = access.lookup();
  auto joined = tile::LookupOp::create(b, old.getLoc());
  Block *body = b.createBlock(&joined.getRegion(), {}, b.getI32Type(), b.getLoc());
  Integer row(b, body->getArgument(0)), place = row / blockRows, local = row % blockRows;
  IRMapping own;
  SetVector<Value> inputs = inputsOf(old);
  inputs.insert(access.view.getRows());
  for (Value input :
       llvm::make_filter_range(inputs, [&](Value x) { return ofPlane.contains(x); })) {
    own.map(input, run.front().values.lookup(input));
    for (auto [index, member] : llvm::drop_begin(llvm::enumerate(run)))
      own.map(input, b.create<arith::SelectOp>(place.equals(index), member.values.lookup(input),
                                               own.lookup(input)));
  }
  Integer isInside = local < own.lookupOrDefault(access.view.getRows());
  own.map(old.getBody()->getArgument(0), Value(local));
  for (Operation &op : old.getBody()->without_terminator()) {
    if (auto load = dyn_cast<tile::ScalarLoadOp>(op))
      own.map(load.getResult(),
              tile::ScalarLoadOp::create(b, op.getLoc(), own.lookupOrDefault(load.getAddress()),
                                         isInside & own.lookupOrDefault(load.getEnabled()),
                                         own.lookupOrDefault(load.getOtherwise())));
    else
      b.clone(op, own);
  }
  b.create<tile::YieldOp>(ValueRange{own.lookupOrDefault(old.getLine()),
                                     isInside & own.lookupOrDefault(old.getIsPresent())});
  return joined;
}

void PlaneJoiner::run() {
  analyse();
  tile::GridOp grid = tile::gridOf(kernel);
  Integer planes(b, grid.getSizes()[axis]), groups = planes.ceilDiv(size);
  grid.getSizesMutable()[axis].set(groups * size);
  grid->moveAfter(grid.getSizes()[axis].getDefiningOp());
  Integer number(b, b.create<tile::BlockIdOp>(axis));
  Integer place = divideByLaunchValue(number, groups.max(1));
  Integer plane = (number - place * groups) * size + place;

  Member before = evaluate(plane - 1, (place > 0) & (plane < planes));
  SmallVector<Member> run = {evaluate(plane, plane < planes)};
  Integer isTaken = run.front().hasRows & (agree(before, run.front()) ^ 1);
  Integer rows = isTaken.select(plane.like(blockRows), 0);
  for (int64_t later = 1; later < size; ++later) {
    Integer isInGroup = place < size - later;
    run.push_back(evaluate(plane + later, isInGroup & (plane + later < planes)));
    isTaken = isTaken & agree(run.front(), run.back());
    rows = isTaken.select(rows + blockRows, rows);
  }

  std::map<std::pair<void *, void *>, Value> lookups;
  SetVector<Operation *> views;
  for (const tile::Access &access : accesses) {
    if (!views.insert(access.view))
      continue;
    Value &joined = lookups[{access.lookup(), access.view.getRows().getAsOpaquePointer()}];
    joined = joined ? joined : joinedLookup(access, run);
    access.view.getLookupMutable().assign(joined);
    access.view.getRowsMutable().assign(rows);
  }
  for (tile::WindowOp window : kernel.getOps<tile::WindowOp>())
    window.getRowsMutable().set(rows);
  for (OpOperand *use : sharedUses)
    use->set(run.front().values.lookup(use->get()));
  kernel.setBlockRows(size * blockRows);
  eraseUnused(kernel);
}

struct JoinPlanesPass : schedule::impl::JoinPlanesBase<JoinPlanesPass> {
  using Base::Base;

  void runOnOperation() override {
    auto run = [&](tile::KernelOp kernel) {
      std::optional<unsigned> axis = axisToJoin(kernel);
      int64_t size = kernel.getTileRows() / kernel.getBlockRows();
      if (!axis || size < 2 || kernel.getTileRows() % kernel.getBlockRows())
        return emitDecline(kernel.getLoc(), "tile-shape",
                           "no blocks of rows from tables are found that would fill a tile");
      PlaneJoiner(kernel, *axis, size).run();
      return success();
    };
    if (failed(forEachKernel<tile::KernelOp>(getOperation(), run)))
      signalPassFailure();
  }
};

} // namespace
