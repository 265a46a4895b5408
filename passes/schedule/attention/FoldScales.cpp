// The weights' exponent takes a multiply-add anyway, so constant factors of the scores are free
// there:
//
//   X = c S     P = 2^(X - m)     =>     X = S     P = 2^(c (X - m))     and c m after the loop

#include "passes/schedule/Maps.h"
#include "passes/schedule/Passes.h"
#include "passes/schedule/attention/Softmax.h"

namespace resass::schedule {
#define GEN_PASS_DEF_FOLDSCALES
#include "passes/schedule/Passes.h.inc"
} // namespace resass::schedule

using namespace mlir;
using namespace resass;
using namespace resass::schedule;

static bool isHidden(Value score) { return matchPattern(score, m_NegInfFloat()); }

/// Adds the uses that decide `use`'s value, through selects, unless they give -inf.
static void collectArms(OpOperand &use, SmallVector<OpOperand *> &arms) {
  if (auto select = use.get().getDefiningOp<arith::SelectOp>();
      select && select->getBlock() == use.getOwner()->getBlock() && select->hasOneUse()) {
    collectArms(select.getTrueValueMutable(), arms);
    collectArms(select.getFalseValueMutable(), arms);
  } else if (!isHidden(use.get())) {
    arms.push_back(&use);
  }
}

/// Takes out a factor that all of the map's finite results have, and returns it.
static std::optional<float> takeFactor(tile::MapOp scores) {
  // Far from 1, the factor could decide whether a score overflows or is flushed.
  constexpr float least = 0x1p-8F, most = 0x1p8F;
  SmallVector<OpOperand *> arms;
  collectArms(scores.getBody()->back().getOpOperand(0), arms);
  std::optional<float> factor;
  SmallVector<Value> rests;
  for (OpOperand *arm : arms) {
    auto product = arm->get().getDefiningOp<thread::MulOp>();
    APFloat number(0.0F);
    if (!product || !product.getType().isF32())
      return std::nullopt;
    bool isSecond = matchPattern(product->getOperand(1), m_ConstantFloat(&number));
    if (!isSecond && !matchPattern(product->getOperand(0), m_ConstantFloat(&number)))
      return std::nullopt;
    float own = number.convertToFloat();
    if (!(own >= least && own <= most) || own != factor.value_or(own))
      return std::nullopt;
    factor = own;
    rests.push_back(product->getOperand(!isSecond));
  }
  for (auto [arm, rest] : llvm::zip(arms, rests))
    arm->set(rest);
  return factor;
}

static void foldScales(tile::LoopOp loop) {
  std::optional<OnlineSoftmax> softmax = OnlineSoftmax::find(loop);
  auto mask = softmax ? softmax->maximum.getInput().getDefiningOp<tile::MaskOp>() : nullptr;
  auto scores = mask ? mask.getInput().getDefiningOp<tile::MapOp>() : nullptr;
  auto first = scores ? loop.getInits()[softmax->index].getDefiningOp<tile::SplatOp>() : nullptr;
  if (!first || !isHidden(first.getValue()) || !scores->hasOneUse() ||
      !llvm::hasNItems(mask->getUses(), 2))
    return;
  double scale = 1;
  while (std::optional<float> factor = takeFactor(scores)) {
    scale *= *factor;
    eraseUnused(scores);
  }
  if (scale == 1)
    return;
  ImplicitLocOpBuilder b(scores.getLoc(), loop);
  Value constant = floatConstant(b, static_cast<float>(scale));
  for (tile::MapOp map : {softmax->weights, softmax->factor}) {
    OpOperand &exponent = powerOf(map)->getOpOperand(0);
    b.setInsertionPoint(exponent.getOwner());
    exponent.set(b.create<thread::MulOp>(exponent.get(), constant, /*ftz=*/true));
  }
  b.setInsertionPointAfter(loop);
  Value greatest = loop.getResult(softmax->index);
  Value scaled = createMap(b, greatest.getType(), greatest, [&](ValueRange x) {
    return b.create<thread::MulOp>(x[0], constant, /*ftz=*/false);
  });
  greatest.replaceAllUsesExcept(scaled, scaled.getDefiningOp());
}

namespace {
struct FoldScalesPass : schedule::impl::FoldScalesBase<FoldScalesPass> {
  void runOnOperation() override { getOperation().walk(foldScales); }
};
} // namespace
