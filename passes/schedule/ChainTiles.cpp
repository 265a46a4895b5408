// Between two tiles the tensor cores would wait for one's stores and for the other's first
// element-wise work. So a tile's end, from its last product on, moves into the next one's first
// step:
//
//   head(0) middle(0)            if a tile is pending { head(0) tail middle(0) finish stores }
//   loop over steps       =>     else                 { head(0) middle(0) }
//   tail finish stores           loop over steps
//
// The last tile's end follows the loop over tiles. Phases are named as in OverlapProducts.cpp.

#include "passes/schedule/Passes.h"

namespace resass::schedule {
#define GEN_PASS_DEF_CHAINTILES
#include "passes/schedule/Passes.h.inc"
} // namespace resass::schedule

using namespace mlir;
using namespace resass;
using namespace resass::schedule;

static bool isInRegisters(Type type) { return type.isIntOrFloat() || tile::isTile(type); }

static Value zeroOf(ImplicitLocOpBuilder &b, Type type) {
  if (!tile::isTile(type))
    return b.create<arith::ConstantOp>(b.getZeroAttr(type));
  return b.create<tile::SplatOp>(type, zeroOf(b, cast<ShapedType>(type).getElementType()));
}

/// Makes `branch` give `taken` if it is taken, and otherwise `skipped`.
static scf::IfOp withResults(scf::IfOp branch, ValueRange taken, ValueRange skipped) {
  ImplicitLocOpBuilder b(branch.getLoc(), branch);
  auto wider =
      b.create<scf::IfOp>(taken.getTypes(), branch.getCondition(), /*withElseRegion=*/true);
  wider.getThenRegion().takeBody(branch.getThenRegion());
  wider.thenYield()->setOperands(taken);
  b.setInsertionPointToStart(wider.elseBlock());
  b.create<scf::YieldOp>(skipped);
  branch.erase();
  return wider;
}

namespace {

class TileChainer {
public:
  explicit TileChainer(scf::ForOp steps) : steps(steps), b(steps.getLoc(), steps) {}

  /// Whether the loop is as `overlap-products` leaves it, within a loop over tiles.
  bool analyse();
  void chain();

private:
  void collectState();
  void carryState();
  void mergeOpening(Value isPending, IRMapping &previous);
  void emit(ArrayRef<Operation *> ops, IRMapping &mapping) {
    for (Operation *op : ops)
      b.clone(*op, mapping);
  }

  scf::ForOp steps, tiles;
  ImplicitLocOpBuilder b;
  /// The ops before the loop from the first product's on, and those after it.
  SmallVector<Operation *> head, middle, late, tail, finish, stores;
  /// Ops outside those that `stores` need, and that are cheaper to repeat than to carry.
  SetVector<Operation *> repeated;
  /// What the tile's end reads, and is carried to the next tile.
  SetVector<Value> state;
};

bool TileChainer::analyse() {
  Block *block = steps->getBlock();
  auto products = llvm::to_vector(block->getOps<hopper::ProductOp>());
  tiles = steps->getParentOfType<scf::ForOp>();
  if (products.size() != 2 || !products[0]->isBeforeInBlock(steps) ||
      !steps->isBeforeInBlock(products[1]) || !tiles || tiles.getNumResults())
    return false;
  for (Operation *parent = steps->getParentOp(); parent != tiles; parent = parent->getParentOp())
    if (auto branch = dyn_cast<scf::IfOp>(parent); !branch || branch.elseBlock())
      return false;
  Operation *firstTake = products[0].getRhs().getDefiningOp();
  Operation *lastTake = products[1].getRhs().getDefiningOp();
  if (firstTake->getBlock() != block || lastTake->getBlock() != block)
    return false;

  for (Operation *op = firstTake; op != steps; op = op->getNextNode()) {
    // The loop's matrices take the registers that the pending tile holds.
    bool isLate = op->getNumResults() == 1 && op->hasOneUse() && *op->user_begin() == steps &&
                  tile::isTile(op->getResult(0).getType()) && isMemoryEffectFree(op) &&
                  hopper::tileOf(op->getResult(0)).getRank() == 2;
    (isLate ? late : products[0]->isBeforeInBlock(op) ? middle : head).push_back(op);
  }
  for (Operation *op = lastTake; op != block->getTerminator(); op = op->getNextNode()) {
    bool isFinish = stores.empty() && isa<hopper::AwaitOp, hopper::ReleaseOp>(op);
    (!products[1]->isBeforeInBlock(op) ? tail : isFinish ? finish : stores).push_back(op);
  }
  // The first product's ring is read in the order of the tiles.
  if (llvm::any_of(stores, hopper::IdleMark::of))
    return false;
  collectState();
  return llvm::all_of(state, [](Value value) { return isInRegisters(value.getType()); });
}

void TileChainer::collectState() {
  SetVector<Operation *> end;
  end.insert_range(llvm::concat<Operation *>(tail, finish, stores));
  for (size_t i = 0; i < end.size(); ++i)
    for (Value input : inputsOf(end[i])) {
      Operation *source = input.getDefiningOp();
      if (tiles.isDefinedOutsideOfLoop(input) || end.contains(source))
        continue;
      if (!isa_and_present<arith::ConstantOp, tile::ViewOp, tile::LookupOp>(source)) {
        state.insert(input);
      } else {
        end.insert(source);
        repeated.insert(source);
      }
    }
}

/// The loop over tiles gets the state as arguments, and last whether a tile is pending.
void TileChainer::carryState() {
  b.setInsertionPoint(tiles);
  SmallVector<Value> initial, passed(state.begin(), state.end());
  for (Value value : state)
    initial.push_back(zeroOf(b, value.getType()));
  initial.push_back(zeroOf(b, b.getI1Type()));
  passed.push_back(b.create<arith::ConstantOp>(b.getBoolAttr(true)));
  auto wider =
      b.create<scf::ForOp>(tiles.getLowerBound(), tiles.getUpperBound(), tiles.getStep(), initial);
  wider.getRegion().takeBody(tiles.getRegion());
  for (Value value : initial)
    wider.getBody()->addArgument(value.getType(), b.getLoc());
  tiles.erase();
  tiles = wider;
  for (Operation *inner = steps; inner->getParentOp() != tiles;) {
    inner = withResults(cast<scf::IfOp>(inner->getParentOp()), passed, tiles.getRegionIterArgs());
    passed = llvm::to_vector_of<Value>(inner->getResults());
  }
  tiles.getBody()->getTerminator()->setOperands(passed);
}

void TileChainer::mergeOpening(Value isPending, IRMapping &previous) {
  auto opening = llvm::to_vector(llvm::concat<Operation *>(head, middle, late));
  SetVector<Value> results;
  for (Operation *op : opening)
    for (OpOperand &use : op->getUses())
      if (!llvm::is_contained(opening, steps->getBlock()->findAncestorOpInBlock(*use.getOwner())))
        results.insert(use.get());
  bool takesTurns = !steps.getOps<hopper::TakeTurnOp>().empty();

  b.setInsertionPoint(steps);
  auto branch = b.create<scf::IfOp>(ValueRange(results.getArrayRef()).getTypes(), isPending,
                                    /*withElseRegion=*/true);
  for (bool pending : {true, false}) {
    b.setInsertionPointToStart(pending ? branch.thenBlock() : branch.elseBlock());
    IRMapping current;
    emit(ArrayRef(head).drop_back(), current);
    if (pending && takesTurns)
      b.create<hopper::TakeTurnOp>();
    emit(head.back(), current);
    emit(pending ? tail : ArrayRef<Operation *>(), previous);
    if (pending && takesTurns)
      b.create<hopper::PassTurnOp>();
    emit(middle, current);
    emit(pending ? finish : ArrayRef<Operation *>(), previous);
    emit(late, current);
    emit(pending ? stores : ArrayRef<Operation *>(), previous);
    b.create<scf::YieldOp>(
        llvm::map_to_vector(results, [&](Value value) { return current.lookup(value); }));
  }
  for (auto [old, result] : llvm::zip(results, branch.getResults()))
    Value(old).replaceAllUsesWith(result);
}

void TileChainer::chain() {
  // Constants come before the lookups that use them, and both before views.
  auto before = llvm::to_vector(repeated);
  std::ranges::stable_partition(before, llvm::IsaPred<tile::LookupOp>);
  std::ranges::stable_partition(before, llvm::IsaPred<arith::ConstantOp>);
  tail.insert(tail.begin(), before.begin(), before.end());
  carryState();

  b.setInsertionPointAfter(tiles);
  auto last = b.create<scf::IfOp>(tiles.getResults().back(), /*withElseRegion=*/false);
  b.setInsertionPoint(last.thenYield());
  IRMapping closing, previous;
  closing.map(state, tiles.getResults());
  for (SmallVector<Operation *> *ops : {&tail, &finish, &stores})
    emit(*ops, closing);
  previous.map(state, tiles.getRegionIterArgs());
  mergeOpening(tiles.getRegionIterArgs().back(), previous);

  tail.erase(tail.begin(), tail.begin() + std::ssize(before));
  for (SmallVector<Operation *> *ops : {&stores, &finish, &tail, &late, &middle, &head})
    for (Operation *op : llvm::reverse(*ops))
      op->erase();
}

struct ChainTilesPass : schedule::impl::ChainTilesBase<ChainTilesPass> {
  void runOnOperation() override {
    SmallVector<scf::ForOp> loops;
    getOperation().walk([&](scf::ForOp loop) {
      if (!loop.getOps<hopper::ProductOp>().empty())
        loops.push_back(loop);
    });
    for (scf::ForOp loop : loops)
      if (TileChainer chainer(loop); chainer.analyse())
        chainer.chain();
    eraseUnused(getOperation());
  }
};

} // namespace
