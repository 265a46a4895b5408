// Gives the copies, with the scalar code and control flow that they need, to producer warps, and
// everything else to the math warpgroups. They meet only at the rings.

#include "dialects/support/Witness.h"
#include "mlir/Transforms/RegionUtils.h"
#include "passes/schedule/Passes.h"

namespace resass::schedule {
#define GEN_PASS_DEF_SPECIALIZEWARPS
#include "passes/schedule/Passes.h.inc"
} // namespace resass::schedule

using namespace mlir;
using namespace resass;
using namespace resass::schedule;

/// The copies of each producer. Values are released a step later than keys, so they get a warp of
/// their own, whose waits hold up no other copy.
static SmallVector<SetVector<Operation *>> shareCopies(hopper::MathOp role) {
  SmallVector<SetVector<Operation *>> shares(1);
  bool copiesKeys = false;
  role.walk([&](hopper::FillOp fill) {
    bool ofKeys = tile::axesOf(fill.getRing().getType().getTile()).front() == tile::Axis::Key;
    if (ofKeys && std::exchange(copiesKeys, true) && shares.size() == 1)
      shares.emplace_back();
    shares.back().insert(fill);
  });
  return shares;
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
    if (!isa<scf::ForOp, scf::IfOp>(op))
      getUsedValuesDefinedAbove(op->getRegions(), inputs);

    for (Value input : inputs) {
      Operation *source = input.getDefiningOp();
      bool isCarried = !source && cast<BlockArgument>(input).getArgNumber() > 0;
      if (isCarried || isa_and_present<scf::ForOp, scf::IfOp>(source) ||
          tile::isTile(input.getType()))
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
    } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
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

/// A block starts with the register file shared evenly. With several math warpgroups that is too
/// little for them, so the producer's warpgroup hands over what it doesn't need.
static void shareRegisters(hopper::KernelOp kernel, hopper::MathOp math, bool lean) {
  constexpr int64_t registerFile = 65536, granule = 8;
  int64_t warpgroups = kernel.getWarpgroups();
  int64_t leastForProducer = lean ? 24 : 32;
  if (warpgroups == 1)
    return;
  int64_t atStart =
      llvm::alignDown(registerFile / hopper::warpgroupThreads / (warpgroups + 1), granule);
  int64_t total = atStart * (warpgroups + 1);
  int64_t forMath = llvm::alignDown((total - leastForProducer) / warpgroups, granule);
  math.setRegisters(forMath);
  for (hopper::ProducerOp producer : kernel.getOps<hopper::ProducerOp>())
    producer.setRegisters(total - forMath * warpgroups);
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

  auto b = ImplicitLocOpBuilder::atBlockEnd(kernel.getLoc(), kernel.getBody());
  auto math = b.create<hopper::MathOp>(IntegerAttr());
  Block *mathBody = b.createBlock(&math.getRegion());
  for (Operation *op : program)
    op->moveBefore(mathBody, mathBody->end());

  for (SetVector<Operation *> &slice : shareCopies(math)) {
    if (failed(completeSlice(math, slice)))
      return failure();
    b.setInsertionPoint(math);
    Block *body = b.createBlock(&b.create<hopper::ProducerOp>(IntegerAttr()).getRegion());
    IRMapping mapping;
    cloneSlice(OpBuilder::atBlockEnd(body), mathBody, slice, mapping);
  }
  shareRegisters(kernel, math, lean);
  math.walk([](hopper::FillOp fill) { fill.erase(); });
  eraseUnused(math);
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
