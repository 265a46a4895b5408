// Gives the copies, with the scalar code and control flow that they need, to producer warps, and
// everything else to the math warpgroups. They meet only at the rings.

#include "dialects/support/Witness.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/RegionUtils.h"
#include "passes/schedule/Passes.h"
#include "passes/schedule/RelayScalars.h"

namespace resass::schedule {
#define GEN_PASS_DEF_SPECIALIZEWARPS
#include "passes/schedule/Passes.h.inc"
} // namespace resass::schedule

using namespace mlir;
using namespace resass;
using namespace resass::schedule;

/// Whether `op` is a loop or a branch of which a producer takes only a part.
static bool isSliced(Operation *op) {
  bool isScalar = op->getNumResults() > 0 && isPure(op) &&
                  !op->walk([](Operation *inner) {
                       return llvm::any_of(inner->getResultTypes(), tile::isTile)
                                  ? WalkResult::interrupt()
                                  : WalkResult::advance();
                     }).wasInterrupted();
  return isa<scf::ForOp>(op) || (isa<scf::IfOp>(op) && !isScalar);
}

/// Adds to `slice` the ops within `role` that it depends on, through data or control.
static LogicalResult completeSlice(hopper::MathOp role, SetVector<Operation *> &slice) {
  for (size_t i = 0; i < slice.size(); ++i) {
    Operation *op = slice[i];
    if (op->getParentOp() != role)
      slice.insert(op->getParentOp());
    SetVector<Value> inputs;
    if (auto loop = dyn_cast<scf::ForOp>(op))
      inputs.insert_range(loop->getOperands().take_front(loop.getNumControlOperands()));
    else
      inputs.insert_range(op->getOperands());
    if (!isSliced(op))
      getUsedValuesDefinedAbove(op->getRegions(), inputs);

    for (Value input : inputs) {
      Operation *source = input.getDefiningOp();
      bool isCarried = !source && cast<BlockArgument>(input).getArgNumber() > 0;
      if (isCarried || (source && isSliced(source)) || tile::isTile(input.getType()))
        return emitDecline(op->getLoc(), "loop-shape", "an address depends on computed data");
      if (source && role->isAncestor(source))
        slice.insert(source);
    }
  }
  return success();
}

/// Clones the part of `block` that is in `slice`. Loops and branches lose their results.
static void cloneSlice(OpBuilder b, Block *block, const SetVector<Operation *> &slice,
                       IRMapping &mapping) {
  auto mapped = [&](Value value) { return mapping.lookupOrDefault(value); };
  for (Operation &op : *block) {
    if (!slice.contains(&op))
      continue;
    if (auto loop = dyn_cast<scf::ForOp>(op)) {
      auto copy = b.create<scf::ForOp>(op.getLoc(), mapped(loop.getLowerBound()),
                                       mapped(loop.getUpperBound()), mapped(loop.getStep()));
      mapping.map(loop.getInductionVar(), copy.getInductionVar());
      cloneSlice(OpBuilder::atBlockBegin(copy.getBody()), loop.getBody(), slice, mapping);
    } else if (auto branch = dyn_cast<scf::IfOp>(op); branch && isSliced(branch)) {
      bool hasElse = branch.elseBlock() != nullptr;
      auto copy = b.create<scf::IfOp>(op.getLoc(), mapped(branch.getCondition()), hasElse);
      cloneSlice(copy.getThenBodyBuilder(), branch.thenBlock(), slice, mapping);
      if (hasElse)
        cloneSlice(copy.getElseBodyBuilder(), branch.elseBlock(), slice, mapping);
    } else {
      b.clone(op, mapping);
    }
  }
}

/// A block starts with its registers shared evenly. With several math warpgroups on a
/// multiprocessor that is too little for them, so the producers' warpgroup hands over what it
/// doesn't need.
static void shareRegisters(hopper::ProducerOp producer, hopper::MathOp math, bool lean) {
  constexpr int64_t registerFile = 65536, granule = 8;
  auto kernel = math->getParentOfType<hopper::KernelOp>();
  int64_t warpgroups = kernel.getWarpgroups(), blocks = hopper::residentBlocks(kernel);
  // A block with one math warpgroup has more than that needs, and a first spill waits for memory.
  int64_t leastForProducer = lean ? 24 : warpgroups == 1 ? 56 : 32;
  if (warpgroups * blocks == 1)
    return;
  int64_t atStart =
      llvm::alignDown(registerFile / blocks / hopper::warpgroupThreads / (warpgroups + 1), granule);
  int64_t total = atStart * (warpgroups + 1);
  int64_t forMath = llvm::alignDown((total - leastForProducer) / warpgroups, granule);
  math.setRegisters(forMath);
  producer.setRegisters(total - forMath * warpgroups);
}

/// A word that arrives as 64 bits would be multiplied as such. And a table's many addresses would
/// each be a parameter.
static SmallVector<Operation *> cheaperOnDevice(hopper::KernelOp kernel) {
  constexpr unsigned mostAlike = 16;
  SmallVector<Operation *> found;
  for (Operation &op : *kernel.getBody()) {
    auto isAlike = [&](Operation *other) {
      return other->getName() == op.getName() && other->getParentOp() == kernel &&
             llvm::any_of(other->getOperands(),
                          [](Value x) { return matchPattern(x, m_Constant()); });
    };
    auto isShared = [&](Value x) {
      return !matchPattern(x, m_Constant()) && llvm::count_if(x.getUsers(), isAlike) > mostAlike;
    };
    if (isa<arith::ExtUIOp>(op) || (isa<arith::AddIOp, arith::CmpIOp>(op) && isAlike(&op) &&
                                    llvm::any_of(op.getOperands(), isShared)))
      found.push_back(&op);
  }
  return found;
}

static LogicalResult specializeKernel(hopper::KernelOp kernel, bool lean) {
  auto isSetUp = [](Operation &op) {
    return isa<tile::GuardOp, tile::FactOp, hopper::GridOp, hopper::TensorMapOp, hopper::RingOp>(
               op) ||
           (hopper::isHostOp(&op) && hopper::isKnownAtLaunch(op.getResult(0)));
  };
  SmallVector<Operation *> program;
  for (Operation &op : *kernel.getBody())
    if (!isSetUp(op))
      program.push_back(&op);

  auto *mathBody = new Block();
  for (Operation *op : program)
    op->moveBefore(mathBody, mathBody->end());
  // Each value that the host computes for the device is a parameter, and equal ones need only one.
  IRRewriter rewriter(kernel.getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, kernel);
  auto b = ImplicitLocOpBuilder::atBlockEnd(kernel.getLoc(), kernel.getBody());
  auto math = b.create<hopper::MathOp>(IntegerAttr());
  math.getRegion().push_back(mathBody);
  for (Operation *op : cheaperOnDevice(kernel)) {
    Value own = OpBuilder::atBlockBegin(mathBody).clone(*op)->getResult(0);
    op->getResult(0).replaceUsesWithIf(
        own, [&](OpOperand &use) { return math->isAncestor(use.getOwner()); });
  }

  SetVector<Operation *> slice = gatherScalars(math);
  SmallVector<Operation *> fills;
  math.walk([&](Operation *op) {
    if (isa<hopper::FillOp, hopper::GatherOp, hopper::DrawOp>(op))
      fills.push_back(op);
  });
  slice.insert_range(fills);
  if (failed(completeSlice(math, slice)))
    return failure();
  b.setInsertionPoint(math);
  auto producer = b.create<hopper::ProducerOp>(IntegerAttr());
  IRMapping copies;
  cloneSlice(OpBuilder::atBlockEnd(b.createBlock(&producer.getRegion())), mathBody, slice, copies);
  for (Operation *fill : fills)
    fill->erase();
  eraseUnused(math);
  relayScalars(math, copies);
  eraseUnused(math);
  eraseUnused(producer);
  shareRegisters(producer, math, lean);
  return success();
}

namespace {
struct SpecializeWarpsPass : schedule::impl::SpecializeWarpsBase<SpecializeWarpsPass> {
  using Base::Base;

  void runOnOperation() override {
    auto run = [&](hopper::KernelOp kernel) { return specializeKernel(kernel, lean); };
    if (failed(forEachKernel<hopper::KernelOp>(getOperation(), run)))
      signalPassFailure();
  }
};
} // namespace
