// A row is spread over four threads, so a row sum costs two shuffles. Where a loop only scales
// such a sum and adds to it, the partial sums are carried instead, and joined after the loop:
//
//   l' = reduce add P, (l * a)      becomes      parts' = fold P, (parts * a)

#include "passes/schedule/Maps.h"
#include "passes/schedule/Passes.h"
#include "passes/schedule/attention/Softmax.h"

namespace resass::schedule {
#define GEN_PASS_DEF_DEFERSUMS
#include "passes/schedule/Passes.h.inc"
} // namespace resass::schedule

using namespace mlir;
using namespace resass;
using namespace resass::schedule;

/// `sum` in equal shares, which is exact.
static Value spreadSum(ImplicitLocOpBuilder &b, Value sum, RankedTensorType type) {
  if (auto splat = sum.getDefiningOp<tile::SplatOp>())
    return b.create<tile::SplatOp>(
        type, b.createOrFold<arith::MulFOp>(splat.getValue(),
                                            floatConstant(b, 1.0F / hopper::quadColumns)));
  return createMap(b, type, sum, [&](ValueRange whole) {
    return b.create<arith::MulFOp>(whole[0], floatConstant(b, 1.0F / hopper::quadColumns));
  });
}

static void deferSum(tile::LoopOp loop, unsigned index) {
  SmallVector<Value> chain = {loop.getBody()->getArgument(index + 1)};
  while (chain.back().hasOneUse() && onlyScales(*chain.back().use_begin()))
    chain.push_back(chain.back().user_begin()->getResult(0));
  auto sum = loop.getBody()->back().getOperand(index).getDefiningOp<tile::ReduceOp>();
  if (!sum || sum.getKind() != tile::Reduction::Add || sum.getInit() != chain.back() ||
      !chain.back().hasOneUse() || !sum->hasOneUse() || !sum.getType().getElementType().isF32())
    return;

  RankedTensorType whole = sum.getType();
  RankedTensorType parts = partsOf(whole);
  ImplicitLocOpBuilder b(sum.getLoc(), loop);
  loop.getInitsMutable()[index].set(spreadSum(b, loop.getInits()[index], parts));
  for (Value value : chain)
    value.setType(parts);

  b.setInsertionPoint(sum);
  sum.replaceAllUsesWith(b.create<hopper::FoldOp>(sum.getInput(), sum.getInit()).getResult());
  sum.erase();

  b.setInsertionPointAfter(loop);
  Value result = loop.getResult(index);
  result.setType(parts);
  auto join = b.create<tile::ReduceOp>(tile::Reduction::Add, result, splatFloat(b, whole, 0));
  result.replaceAllUsesExcept(join, join);
}

namespace {
struct DeferSumsPass : schedule::impl::DeferSumsBase<DeferSumsPass> {
  void runOnOperation() override {
    getOperation().walk([](tile::LoopOp loop) {
      for (unsigned index = 0; index < loop.getNumResults(); ++index)
        deferSum(loop, index);
    });
  }
};
} // namespace
