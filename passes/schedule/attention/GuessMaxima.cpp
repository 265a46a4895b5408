// The weights wait for the step's maxima, which splits its element-wise work into phases that each
// keep one unit busy. But the subtracted number seldom changes. So an unmasked step first runs with
// the old one, as straight code, and runs again only if that was wrong:
//
//   if unmasked and no maximum is negative { the step without its branches; does a maximum grow? }
//   unless that ran and none grows         { the step as it was }
//
// Both include the first product, so that no register has to keep the scores. A warpgroup
// multiplies as one, and so it decides as one.

#include "passes/schedule/Integer.h"
#include "passes/schedule/Maps.h"
#include "passes/schedule/Passes.h"

namespace resass::schedule {
#define GEN_PASS_DEF_GUESSMAXIMA
#include "passes/schedule/Passes.h.inc"
} // namespace resass::schedule

using namespace mlir;
using namespace resass;
using namespace resass::schedule;

namespace {

class MaximumGuesser {
public:
  explicit MaximumGuesser(scf::ForOp loop) : loop(loop), b(loop.getLoc(), loop) {}

  /// Whether the loop is as `skip-rescaling` and `bound-loops` leave it.
  bool analyse();
  void guess();

private:
  Value arePositive(Value parts);
  scf::IfOp attemptIf(Value condition);
  IRMapping emitAttempt();
  bool isInWork(OpOperand &use) {
    return work.contains(loop.getBody()->findAncestorOpInBlock(*use.getOwner()));
  }

  scf::ForOp loop;
  ImplicitLocOpBuilder b;
  tile::ContractOp last;
  /// The first product and the element-wise work, and what it hands on.
  SetVector<Operation *> work;
  SetVector<Value> results;
  Value isPartial, grows;
  hopper::FoldOp maxima;
};

bool MaximumGuesser::analyse() {
  auto contracts = llvm::to_vector(loop.getOps<tile::ContractOp>());
  if (contracts.size() != 2)
    return false;
  last = contracts.back();
  for (Operation *op = contracts.front(); op != last; op = op->getNextNode()) {
    if (auto branch = dyn_cast<scf::IfOp>(op);
        branch && !branch.getThenRegion().getOps<hopper::MaskOp>().empty())
      isPartial = branch.getCondition();
    if (auto fold = dyn_cast<hopper::FoldOp>(op); fold && fold.getMaxima())
      maxima = fold;
    if (isa<hopper::AnyOp>(op))
      grows = op->getResult(0);
    if (isa<hopper::AnyOp>(op) ||
        (!isa<tile::LoadOp>(op) && llvm::any_of(op->getResultTypes(), tile::isTile)))
      work.insert(op);
  }
  for (Operation *op : work)
    for (OpOperand &use : op->getUses())
      if (!isInWork(use))
        results.insert(use.get());
  if (!isPartial || !grows || !maxima || !isa<BlockArgument>(maxima.getInit()) ||
      results.contains(grows))
    return false;
  return results.contains(maxima.getResult());
}

/// Whether none of the warpgroup's maxima is negative. Once that holds it always does.
Value MaximumGuesser::arePositive(Value parts) {
  Value isNegative =
      createMap(b, maxima.getType().clone(b.getI1Type()), parts, [&](ValueRange part) -> Value {
        return Integer(b, b.create<arith::BitcastOp>(b.getI32Type(), part[0])) < 0;
      });
  return Integer(b, b.create<hopper::AnyOp>(isNegative, /*warpgroup=*/true)) ^ 1;
}

/// Repeats the work for an unmasked step in which no maximum grows.
IRMapping MaximumGuesser::emitAttempt() {
  IRMapping copies;
  for (Operation *op : work) {
    auto branch = dyn_cast<scf::IfOp>(op);
    if (branch && (branch.getCondition() == isPartial || branch.getCondition() == grows)) {
      for (Operation &inner : branch.elseBlock()->without_terminator())
        b.clone(inner, copies);
      for (auto [result, value] : llvm::zip(branch.getResults(), branch.elseYield().getOperands()))
        copies.map(result, copies.lookupOrDefault(value));
    } else {
      b.clone(*op, copies);
    }
  }
  copies.lookup(maxima.getResult()).getDefiningOp<hopper::FoldOp>().setPositive(true);
  auto any = copies.lookup(grows).getDefiningOp<hopper::AnyOp>();
  any.setWarpgroup(true);
  any->moveBefore(b.getInsertionBlock(), b.getInsertionPoint());
  return copies;
}

/// Gives the results, and then whether they are wrong.
scf::IfOp MaximumGuesser::attemptIf(Value condition) {
  auto given = llvm::to_vector(results);
  given.push_back(grows);
  auto attempt =
      b.create<scf::IfOp>(ValueRange(given).getTypes(), condition, /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(attempt.thenBlock());
  IRMapping copies = emitAttempt();
  auto yielded = llvm::map_to_vector(given, [&](Value value) { return copies.lookup(value); });
  b.create<scf::YieldOp>(yielded);

  // The threads' maxima are right even after a wrong guess, so the step goes on from them.
  b.setInsertionPointToStart(attempt.elseBlock());
  for (auto [result, value, outer] : llvm::zip(results, yielded, attempt.getResults()))
    if (result == maxima) {
      value = maxima.getInit();
      maxima.getInitMutable().set(outer);
    } else if (value.getParentBlock() == attempt.thenBlock()) {
      Value unread = b.create<ub::PoisonOp>(hopper::tileOf(value).getElementType());
      value = b.create<tile::SplatOp>(value.getType(), unread);
    }
  yielded.back() = Integer::constant(b, 1, 1);
  b.create<scf::YieldOp>(yielded);
  return attempt;
}

void MaximumGuesser::guess() {
  // The loop also carries whether the maxima are positive.
  b.setLoc(maxima.getLoc());
  IRRewriter rewriter(b.getContext());
  DictionaryAttr marks = loop->getDiscardableAttrDictionary();
  loop = cast<scf::ForOp>(
      loop.replaceWithAdditionalIterOperands(rewriter, Value(Integer::constant(b, 0, 1)), false)
          .value());
  loop->setDiscardableAttrs(marks);
  Value positive = loop.getRegionIterArgs().back();

  b.setInsertionPoint(last);
  scf::IfOp attempt = attemptIf((Integer(b, isPartial) ^ 1) & positive);
  auto again = b.create<scf::IfOp>(attempt.getResultTypes(), attempt.getResults().back(),
                                   /*withElseRegion=*/true);
  for (auto [old, result] : llvm::zip(results, again.getResults()))
    Value(old).replaceUsesWithIf(result, [&](OpOperand &use) { return !isInWork(use); });
  loop.getYieldedValuesMutable()->back().set(again.getResults().back());

  for (Operation *op : work)
    op->moveBefore(again.thenBlock(), again.thenBlock()->end());
  b.setInsertionPointToEnd(again.thenBlock());
  auto yielded = llvm::to_vector(results);
  yielded.push_back(arePositive(maxima));
  b.create<scf::YieldOp>(yielded);
  b.setInsertionPointToStart(again.elseBlock());
  yielded = llvm::to_vector_of<Value>(attempt.getResults());
  yielded.back() = positive;
  b.create<scf::YieldOp>(yielded);
}

struct GuessMaximaPass : schedule::impl::GuessMaximaBase<GuessMaximaPass> {
  void runOnOperation() override {
    getOperation().walk([](scf::ForOp loop) {
      if (MaximumGuesser guesser(loop); guesser.analyse())
        guesser.guess();
    });
  }
};

} // namespace
