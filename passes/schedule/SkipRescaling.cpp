// An online softmax may subtract any number that keeps its weights in range, and the maximum seldom
// grows. So each thread keeps the maxima of its own columns, and its warp joins them and rescales
// only if one exceeds what is being subtracted:
//
//   m' = reduce max S, m           parts' = fold max S, parts
//   a = factor(m, m')       =>     if any(parts' > m + slack) { m' = reduce max parts', m
//   O = O * a                                                   O = O * factor(m, m') }
//
// After the loop, all is rescaled to the true maximum, so the epilogue sees what it always saw.

#include "passes/schedule/Maps.h"
#include "passes/schedule/Passes.h"
#include "passes/schedule/Softmax.h"

namespace resass::schedule {
#define GEN_PASS_DEF_SKIPRESCALING
#include "passes/schedule/Passes.h.inc"
} // namespace resass::schedule

using namespace mlir;
using namespace resass;
using namespace resass::schedule;

namespace {

class RescalingSkipper {
public:
  RescalingSkipper(tile::LoopOp loop, OnlineSoftmax softmax)
      : loop(loop), softmax(softmax), b(softmax.maximum.getLoc(), loop),
        old(softmax.maximum.getInit()) {}

  void run(float doublings);

private:
  Value slackFor(float doublings);
  void carryParts();
  std::array<Value, 2> join(Value parts, Value subtracted);
  void scaleOnlyIf(Value grows, tile::MapOp scaling);
  void finish(ArrayRef<tile::MapOp> scalings);

  tile::LoopOp loop;
  OnlineSoftmax softmax;
  ImplicitLocOpBuilder b;
  Value old;
};

/// How far a score may exceed the subtracted number for its weight to stay below 2^doublings.
Value RescalingSkipper::slackFor(float doublings) {
  if (doublings == 0)
    return floatConstant(b, 0);
  // The factor's exponent is a scale times the difference of the maxima.
  Block *body = softmax.factor.getBody();
  IRMapping mapping;
  mapping.map(body->getArguments(), ValueRange{floatConstant(b, 1), floatConstant(b, 0)});
  for (Operation &op : body->without_terminator())
    b.clone(op, mapping);
  Value scale = mapping.lookupOrDefault(powerOf(softmax.factor).getOperand());
  Value inverse = b.create<thread::ApproxOp>(thread::Function::Rcp, scale);
  return b.create<arith::MulFOp>(inverse, floatConstant(b, doublings));
}

/// Adds the threads' maxima as the loop's last carried tile.
void RescalingSkipper::carryParts() {
  RankedTensorType parts = partsOf(softmax.maximum.getType());
  SmallVector<Value> inits(loop.getInits());
  inits.push_back(splatFloat(b, parts, -INFINITY));
  auto wider = tile::LoopOp::create(b, loop.getLoc(), ValueRange(inits).getTypes(),
                                    loop.getWindow(), loop.getStep(), inits);
  wider.getRegion().takeBody(loop.getRegion());
  wider.getBody()->addArgument(parts, b.getLoc());
  loop.replaceAllUsesWith(wider.getResults().drop_back());
  loop.erase();
  loop = wider;
}

/// The true maximum, and the factor that takes a state from `subtracted` to it.
std::array<Value, 2> RescalingSkipper::join(Value parts, Value subtracted) {
  Value maximum = b.create<tile::ReduceOp>(tile::Reduction::Max, parts, subtracted);
  Operation *factor = b.clone(*softmax.factor);
  factor->setOperands({subtracted, maximum});
  return {maximum, factor->getResult(0)};
}

void RescalingSkipper::scaleOnlyIf(Value grows, tile::MapOp scaling) {
  b.setInsertionPoint(scaling);
  auto branch = b.create<scf::IfOp>(scaling.getType(), grows, /*withElseRegion=*/true);
  scaling.replaceAllUsesWith(branch.getResult(0));
  b.setInsertionPointToStart(branch.thenBlock());
  scaling->moveBefore(b.create<scf::YieldOp>(scaling.getResult()));
  b.setInsertionPointToStart(branch.elseBlock());
  b.create<scf::YieldOp>(scaling->getOperand(0));
}

/// `scalings` are null for the maximum.
void RescalingSkipper::finish(ArrayRef<tile::MapOp> scalings) {
  auto uses = llvm::map_to_vector(loop.getResults(), [](Value result) {
    return llvm::to_vector(llvm::make_pointer_range(result.getUses()));
  });
  b.setInsertionPointAfter(loop);
  auto [maximum, factor] = join(loop.getResults().back(), loop.getResult(softmax.index));
  for (auto [scaling, result, own] : llvm::zip(scalings, loop.getResults(), uses)) {
    Value exact = maximum;
    if (tile::MapOp original = scaling) {
      Operation *copy = b.clone(*original);
      copy->setOperands({result, factor});
      exact = copy->getResult(0);
    }
    for (OpOperand *use : own)
      use->set(exact);
  }
}

void RescalingSkipper::run(float doublings) {
  auto scalings = llvm::map_to_vector(loop.getBody()->getArguments().drop_front(), [&](Value tile) {
    return tile == old ? tile::MapOp() : cast<tile::MapOp>(*tile.user_begin());
  });
  Value slack = slackFor(doublings);
  carryParts();
  finish(scalings);

  b.setInsertionPoint(softmax.maximum);
  Block *body = loop.getBody();
  Value parts = b.create<hopper::FoldOp>(softmax.maximum.getInput(), body->getArguments().back(),
                                         /*maxima=*/true);
  body->back().insertOperands(scalings.size(), parts);
  // A limit that is NaN counts as exceeded.
  Value exceeds = createMap(
      b, hopper::tileOf(parts).clone(b.getI1Type()), {parts, old}, [&](ValueRange elements) {
        Value limit = b.create<arith::AddFOp>(elements[1], slack);
        return b.create<arith::CmpFOp>(arith::CmpFPredicate::UGT, elements[0], limit);
      });
  Value grows = b.create<hopper::AnyOp>(exceeds);
  auto branch = b.create<scf::IfOp>(TypeRange{old.getType(), old.getType()}, grows,
                                    /*withElseRegion=*/true);
  b.setInsertionPointToStart(branch.thenBlock());
  b.create<scf::YieldOp>(ValueRange(join(parts, old)));
  b.setInsertionPointToStart(branch.elseBlock());
  b.create<scf::YieldOp>(ValueRange{old, splatFloat(b, old.getType(), 1)});
  softmax.factor.replaceAllUsesWith(branch.getResult(1));
  softmax.factor.erase();
  softmax.maximum.replaceAllUsesWith(branch.getResult(0));
  softmax.maximum.erase();

  // A branch costs more than scaling a row's sum does.
  for (tile::MapOp scaling : scalings)
    if (scaling && scaling.getType().getRank() == 2)
      scaleOnlyIf(grows, scaling);
}

struct SkipRescalingPass : schedule::impl::SkipRescalingBase<SkipRescalingPass> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().walk([&](tile::LoopOp loop) {
      if (std::optional<OnlineSoftmax> softmax = OnlineSoftmax::find(loop))
        RescalingSkipper(loop, *softmax).run(static_cast<float>(doublings));
    });
  }
};

} // namespace
