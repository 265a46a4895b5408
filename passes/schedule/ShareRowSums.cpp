// A sum over rows needs the rows of all warpgroups. So each puts its own of both factors in a ring,
// and then takes a share of the result, as a tile whose rows are keys:
//
//                                          hopper.put %w, %ring
//   %x = tile.contract %w, %q        =>    %w = hopper.take %ring
//   tile.store add %x, %view[%key]         %x = hopper.product across %w, %q
//                                          tile.store add %x, %view[its keys, its features]

#include "dialects/support/Witness.h"
#include "mlir/Analysis/SliceAnalysis.h"
#include "passes/schedule/Integer.h"
#include "passes/schedule/Passes.h"

namespace resass::schedule {
#define GEN_PASS_DEF_SHAREROWSUMS
#include "passes/schedule/Passes.h.inc"
} // namespace resass::schedule

using namespace mlir;
using namespace resass;
using namespace resass::schedule;

/// The stage that holds all rows of `factor` for `user`.
static Value stageOf(Value factor, Operation *user, int64_t share) {
  Block *block = factor.getParentBlock();
  auto kernel = user->getParentOfType<hopper::KernelOp>();
  ImplicitLocOpBuilder b(user->getLoc(), kernel.getBody()->findAncestorOpInBlock(*user));
  // In a loop, a warpgroup needn't wait for another to end the step before.
  int stages = block == user->getBlock() ? 2 : 1;
  Value ring =
      b.create<hopper::RingOp>(hopper::RingType::get(hopper::tileOf(factor)), stages, share);
  b.setInsertionPointAfterValue(factor);
  b.create<hopper::PutOp>(factor, ring);
  b.setInsertionPoint(block->findAncestorOpInBlock(*user));
  Value stage = b.create<hopper::TakeOp>(ring);
  b.setInsertionPointAfter(block->findAncestorOpInBlock(*user));
  b.create<hopper::ReleaseOp>(stage);
  return stage;
}

/// Makes `store` add each warpgroup's share, which has the type `dealt`.
static void storeShares(tile::StoreOp store, RankedTensorType dealt, int64_t keys) {
  tile::ViewOp whole = tile::Access(store).view;
  ImplicitLocOpBuilder b(store.getLoc(), whole);
  Integer features = Integer::constant(b, whole.getType().getWidth());
  Value columns = whole.getColumns() ? whole.getColumns() : Value(features);
  auto view = cast<tile::ViewOp>(b.clone(*whole));
  view.getColumnsMutable().assign(columns);
  view.getResult().setType(
      tile::ViewType::get(b.getContext(), ShapedType::kDynamic, whole.getType().getElementType()));
  b.setInsertionPoint(store);
  Integer turn = Integer(b, b.create<hopper::WarpgroupOp>()) / (keys / hopper::warpgroupRows);
  store.getViewMutable().set(view);
  store.getStartMutable().set(Integer(b, store.getStart()) - turn * keys);
  store.getColumnMutable().assign(turn * dealt.getDimSize(1));
}

/// Makes each step sum the weights of the step before. A warpgroup then needn't wait for the others
/// to reach the same point, and can use the tensor cores while they compute weights. The first step
/// adds zeros, and the last weights are summed after the loop.
static void sumOneStepLate(hopper::ProductOp sum, tile::StoreOp store) {
  auto loop = dyn_cast<scf::ForOp>(sum->getParentOp());
  auto take = sum.getLhs().getDefiningOp<hopper::TakeOp>();
  if (!loop || !hopper::NonemptyMark::of(loop) || take->getParentOp() != loop || store.getMask() ||
      !loop.isDefinedOutsideOfLoop(sum.getRhs()) || !loop.isDefinedOutsideOfLoop(store.getView()))
    return;
  ImplicitLocOpBuilder b(sum.getLoc(), loop);
  RankedTensorType weights = hopper::tileOf(take);
  Value zero = b.create<arith::ConstantOp>(b.getZeroAttr(weights.getElementType()));
  for (Operation *user : take.getRing().getUsers())
    if (auto put = dyn_cast<hopper::PutOp>(user))
      put.setAhead(true);
  b.create<hopper::PutOp>(b.create<tile::SplatOp>(weights, zero), take.getRing());

  IRRewriter rewriter(b);
  SmallVector<Value> place = {store.getStart(), store.getColumn()};
  Value none = Integer::constant(b, 0);
  loop = cast<scf::ForOp>(*loop.replaceWithAdditionalYields(rewriter, {none, none}, false,
                                                            [&](auto &&...) { return place; }));
  hopper::NonemptyMark::set(loop);
  b.setInsertionPointAfter(loop);
  IRMapping last;
  last.map(place, loop.getResults().take_back(2));
  SetVector<Operation *> users;
  getForwardSlice(take.getResult(), &users);
  for (Operation &op : *loop.getBody())
    if (&op == take || users.contains(&op))
      b.clone(op, last);
  b.setInsertionPoint(store);
  Integer isFirst = Integer(b, loop.getInductionVar()).equals(loop.getLowerBound());
  store.getStartMutable().set(isFirst.select({b, place[0]}, loop.getRegionIterArgs().end()[-2]));
}

static LogicalResult shareSum(tile::ContractOp sum) {
  auto kernel = sum->getParentOfType<hopper::KernelOp>();
  RankedTensorType weights = sum.getLhs().getType();
  RankedTensorType dealt = hopper::dealtOut(weights, sum.getRhs().getType());
  if (!dealt || kernel.getCluster() > 1 || kernel.getPacked())
    return emitDecline(
        sum.getLoc(), "tile-shape",
        "a sum over rows can't be dealt out to one block's warpgroups, 64 keys each");
  SmallVector<Operation *> chain = {sum};
  while (chain.back()->hasOneUse() && chain.back()->user_begin()->getBlock() == sum->getBlock() &&
         (chain.size() == 1 || isa<tile::MapOp>(chain.back())))
    chain.push_back(*chain.back()->user_begin());
  auto store = dyn_cast<tile::StoreOp>(chain.pop_back_val());
  if (!store || !store.getAdds() || sum.getInit() || !store.getView().getType().hasWidth() ||
      llvm::any_of(llvm::drop_begin(chain), [](Operation *op) { return op->getNumOperands() > 1; }))
    return emitDecline(sum.getLoc(), "tile-shape", "a sum over rows isn't just added to memory");

  int64_t share = llvm::isPowerOf2_64(dealt.getDimSize(1)) ? 0 : dealt.getDimSize(1);
  Value lhs = stageOf(sum.getLhs(), sum, 0), rhs = stageOf(sum.getRhs(), sum, share);
  ImplicitLocOpBuilder b(sum.getLoc(), sum);
  auto pending = b.create<hopper::ProductOp>(hopper::PendingType::get(dealt), lhs, rhs, Value(),
                                             /*across=*/true);
  sum.replaceAllUsesWith(b.create<hopper::AwaitOp>(pending).getResult());
  for (Operation *map : llvm::drop_begin(chain))
    map->getResult(0).setType(dealt.clone(hopper::tileOf(map->getResult(0)).getElementType()));
  sum.erase();
  storeShares(store, dealt, weights.getDimSize(1));
  sumOneStepLate(pending, store);
  return success();
}

namespace {
struct ShareRowSumsPass : schedule::impl::ShareRowSumsBase<ShareRowSumsPass> {
  void runOnOperation() override {
    SmallVector<tile::ContractOp> products;
    getOperation().walk([&](tile::ContractOp product) { products.push_back(product); });
    for (tile::ContractOp product : products)
      if (tile::sumsRows(product) && failed(shareSum(product)))
        return signalPassFailure();
  }
};
} // namespace
