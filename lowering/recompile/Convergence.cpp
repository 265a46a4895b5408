// A forward analysis of lanes and of uniform values at once, as each depends on the other. It
// starts from the best case and repeats until nothing gets worse.

#include "lowering/recompile/Convergence.h"

#include "dialects/thread/Machine.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/RegionGraphTraits.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace resass;
using namespace resass::recompile;

static constexpr Lanes allLanes{Lanes::Kind::All}, unknownLanes{Lanes::Kind::Unknown};

static Lanes meet(Lanes a, Lanes b) {
  if (a.kind == Lanes::Kind::Unvisited || b.kind == Lanes::Kind::Unvisited)
    return a.kind == Lanes::Kind::Unvisited ? b : a;
  return a == b ? a : unknownLanes;
}

/// Whether the lanes that enter `block` end at once, so that no other lane can wait for them.
static bool endsThread(Block *block) {
  return llvm::isa<func::ReturnOp, thread::ExitOp>(block->front());
}

namespace {
class ConvergenceAnalysis {
public:
  DenseMap<Operation *, Lanes> run(Region &body) {
    auto order = llvm::to_vector(llvm::ReversePostOrderTraversal<Block *>(&body.front()));
    entering[&body.front()].active = allLanes;
    do {
      changed = false;
      for (Block *block : order)
        visit(*block);
    } while (changed);
    DominanceInfo dominance;
    for (auto &[op, lanes] : found)
      if (lanes.origin && !dominance.dominates(lanes.origin, op))
        lanes = unknownLanes;
    return std::move(found);
  }

private:
  struct State {
    Lanes active;
    /// The `thread.split` that made each set.
    std::array<Lanes, thread::laneSets> sets;
  };

  void worsen(Lanes &lanes, Lanes other) {
    Lanes met = meet(lanes, other);
    changed |= std::exchange(lanes, met) != met;
  }

  void markVarying(Value value) { changed |= varying.insert(value).second; }
  bool isVarying(Value value) const { return varying.contains(value); }

  void visit(Block &block) {
    State state = entering[&block];
    if (state.active != allLanes)
      for (Value argument : block.getArguments())
        markVarying(argument);
    for (Operation &op : block.without_terminator()) {
      followLanes(&op, state);
      if (llvm::isa<thread::ThreadDialect>(op.getDialect()) && !isPure(&op))
        found[&op] = state.active;
      if (op.getNumResults() && varies(&op, state.active == allLanes))
        for (Value result : op.getResults())
          markVarying(result);
    }
    if (auto branch = dyn_cast<BranchOpInterface>(block.getTerminator()))
      leave(branch, state);
  }

  void leave(BranchOpInterface branch, State state) {
    if (llvm::count_if(branch->getSuccessors(), std::not_fn(endsThread)) > 1 &&
        isVarying(branch->getOperand(0)))
      state.active = unknownLanes;
    for (auto [index, successor] : llvm::enumerate(branch->getSuccessors())) {
      State &next = entering[successor];
      worsen(next.active, state.active);
      for (auto [set, other] : llvm::zip(next.sets, state.sets))
        worsen(set, other);
      for (auto [argument, value] :
           llvm::zip(successor->getArguments(),
                     branch.getSuccessorOperands(index).getForwardedOperands()))
        if (isVarying(value))
          markVarying(argument);
    }
  }

  Lanes lanesOfSet(Lanes set) {
    if (!set.origin || left.contains(set.origin))
      return unknownLanes;
    Lanes atSplit = found.lookup(set.origin);
    return atSplit == unknownLanes ? set : atSplit;
  }

  void followLanes(Operation *op, State &state) {
    auto always = [](Value enabled) { return matchPattern(enabled, m_One()); };
    llvm::TypeSwitch<Operation *>(op)
        .Case([&](thread::SplitOp split) {
          state.sets.at(split.getSet()) =
              always(split.getEnabled()) ? Lanes{Lanes::Kind::From, op} : unknownLanes;
        })
        .Case([&](thread::JoinOp join) {
          state.active =
              always(join.getEnabled()) ? lanesOfSet(state.sets.at(join.getSet())) : unknownLanes;
        })
        .Case([&](thread::LeaveOp leave) {
          if (Operation *split = state.sets.at(leave.getSet()).origin)
            changed |= left.insert(split).second;
        })
        .Case([&](thread::SaveSetOp save) { saved[op] = state.sets.at(save.getSet()); })
        .Case([&](thread::RestoreSetOp restore) {
          state.sets.at(restore.getSet()) =
              saved.lookup_or(restore.getMask().getDefiningOp(), unknownLanes);
        })
        .Case([&](thread::SyncWarpOp sync) {
          APInt mask;
          if (sync.getMask())
            state.active = matchPattern(sync.getMask(), m_ConstantInt(&mask)) && mask.isAllOnes()
                               ? allLanes
                               : Lanes{Lanes::Kind::From, op};
        })
        // These need whole warps.
        .Case<NVVM::Barrier0Op, thread::BarrierCountOp, thread::MmaOp>(
            [&](auto) { state.active = allLanes; })
        .Case([&](thread::BarrierOp barrier) {
          if (always(barrier.getEnabled()))
            state.active = allLanes;
        });
  }

  /// Whether the results may differ between the lanes of a warp.
  bool varies(Operation *op, bool isConverged) const {
    bool fromOperands = llvm::any_of(op->getOperands(), [&](Value it) { return isVarying(it); });
    return llvm::TypeSwitch<Operation *, bool>(op)
        .Case<NVVM::ThreadIdXOp, NVVM::ThreadIdYOp, NVVM::ThreadIdZOp, NVVM::LaneIdOp,
              thread::StackOp>([](auto) { return true; })
        .Case<thread::BallotOp, thread::ReduceOp, thread::UniformOp, thread::BarrierCountOp>(
            [&](auto) { return !isConverged; })
        .Case([&](thread::ShuffleOp shuffle) {
          // A shuffle over the whole warp from one lane.
          APInt limits;
          ValueRange origin = shuffle.getOrigin();
          return !isConverged || origin.empty() || isVarying(origin[0]) ||
                 shuffle.getMode() != thread::ShuffleMode::Index ||
                 !matchPattern(origin[1], m_ConstantInt(&limits)) || limits != 31;
        })
        .Case([&](thread::LoadOp load) {
          return fromOperands || !isConverged || load.getSpace() == thread::Space::Local ||
                 load.getSpace() == thread::Space::Generic;
        })
        .Default([&](Operation *) { return fromOperands || !isPure(op); });
  }

  DenseMap<Block *, State> entering;
  DenseMap<Operation *, Lanes> found, saved;
  DenseSet<Value> varying;
  /// The splits whose set some lane may leave.
  DenseSet<Operation *> left;
  bool changed = false;
};
} // namespace

DenseMap<Operation *, Lanes> recompile::findConvergence(Region &body) {
  return ConvergenceAnalysis().run(body);
}
