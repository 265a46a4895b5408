// Upstream's canonicalization, with the patterns that it lacks for words that belong together.

#include "dialects/thread/Machine.h"
#include "lowering/recompile/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace resass::recompile {
#define GEN_PASS_DEF_SIMPLIFYTHREAD
#include "lowering/recompile/Passes.h.inc"
} // namespace resass::recompile

using namespace mlir;
using namespace resass;

static unsigned bitsIn(Value value) { return value.getType().getIntOrFloatBitWidth(); }

/// The value that `ShiftOp` shifts by `bits` to give `value`, or null.
template <typename ShiftOp>
static Value shiftedBy(Value value, unsigned bits) {
  auto shift = value.getDefiningOp<ShiftOp>();
  APInt amount;
  return shift && matchPattern(shift.getRhs(), m_ConstantInt(&amount)) && amount == bits
             ? shift.getLhs()
             : Value();
}

/// Canonicalization may have made the shift of an upper half signed or unsigned.
static Value wholeOfUpperHalf(Value half) {
  auto narrow = half.getDefiningOp<arith::TruncIOp>();
  if (!narrow)
    return {};
  Value whole = shiftedBy<arith::ShRUIOp>(narrow.getIn(), bitsIn(half));
  return whole ? whole : shiftedBy<arith::ShRSIOp>(narrow.getIn(), bitsIn(half));
}

static LogicalResult joinHalves(thread::PackOp pack, PatternRewriter &rewriter) {
  Value low = pack.getLow(), high = pack.getHigh();
  unsigned width = bitsIn(low);
  auto narrow = low.getDefiningOp<arith::TruncIOp>();
  APInt lowBits, highBits;
  if (matchPattern(low, m_ConstantInt(&lowBits)) && matchPattern(high, m_ConstantInt(&highBits)))
    rewriter.replaceOpWithNewOp<arith::ConstantOp>(
        pack, rewriter.getIntegerAttr(pack.getType(), highBits.concat(lowBits)));
  else if (matchPattern(high, m_Zero()))
    rewriter.replaceOpWithNewOp<arith::ExtUIOp>(pack, pack.getType(), low);
  else if (shiftedBy<arith::ShRSIOp>(high, width - 1) == low)
    rewriter.replaceOpWithNewOp<arith::ExtSIOp>(pack, pack.getType(), low);
  else if (narrow && narrow.getIn().getType() == pack.getType() &&
           wholeOfUpperHalf(high) == narrow.getIn())
    rewriter.replaceOp(pack, narrow.getIn());
  else
    return failure();
  return success();
}

static LogicalResult takeHalf(arith::TruncIOp narrow, PatternRewriter &rewriter) {
  Value whole = wholeOfUpperHalf(narrow);
  auto pack = (whole ? whole : narrow.getIn()).getDefiningOp<thread::PackOp>();
  if (!pack || pack.getLow().getType() != narrow.getType())
    return failure();
  rewriter.replaceOp(narrow, whole ? pack.getHigh() : pack.getLow());
  return success();
}

static LogicalResult cancelCasts(thread::CastOp cast, PatternRewriter &rewriter) {
  auto inner = cast.getOperand().getDefiningOp<thread::CastOp>();
  if (!inner || inner.getOperand().getType() != cast.getType())
    return failure();
  rewriter.replaceOp(cast, inner.getOperand());
  return success();
}

/// A guarded write to a register that held nothing needs no guard.
static LogicalResult dropUndefinedChoice(arith::SelectOp select, PatternRewriter &rewriter) {
  if (select.getFalseValue().getDefiningOp<thread::UndefinedOp>())
    rewriter.replaceOp(select, select.getTrueValue());
  else if (select.getTrueValue().getDefiningOp<thread::UndefinedOp>())
    rewriter.replaceOp(select, select.getFalseValue());
  else
    return failure();
  return success();
}

/// The code for a diverged warp waits for the mask before each exchange, and is always right. For
/// a constant mask, waiting once and running the code for a converged warp does the same.
static LogicalResult decideDivergence(thread::DivergedOp test, PatternRewriter &rewriter) {
  bool waits =
      matchPattern(test.getMask(), m_Constant()) && matchPattern(test.getCondition(), m_One());
  if (waits)
    rewriter.create<thread::SyncWarpOp>(test.getLoc(), test.getMask());
  rewriter.replaceOpWithNewOp<arith::ConstantIntOp>(test, !waits, 1);
  return success();
}

namespace {
struct SimplifyThreadPass : recompile::impl::SimplifyThreadBase<SimplifyThreadPass> {
  void runOnOperation() override {
    MLIRContext *context = &getContext();
    RewritePatternSet patterns(context);
    for (RegisteredOperationName name : context->getRegisteredOperations())
      if (llvm::isa<arith::ArithDialect, cf::ControlFlowDialect>(name.getDialect()) &&
          // These make wide products of ops that have no good PTX.
          name.getTypeID() != TypeID::get<arith::TruncIOp>())
        name.getCanonicalizationPatterns(patterns, context);
    patterns.add(joinHalves).add(takeHalf).add(cancelCasts).add(dropUndefinedChoice);
    patterns.add(decideDivergence);
    // Merging equal blocks would let lanes meet that the original keeps apart.
    GreedyRewriteConfig config;
    config.setUseTopDownTraversal(true)
        .setRegionSimplificationLevel(GreedySimplifyRegionLevel::Normal)
        .setMaxIterations(4);
    (void)applyPatternsGreedily(getOperation(), std::move(patterns), config);
    IRRewriter rewriter(context);
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, getOperation());
  }
};
} // namespace
