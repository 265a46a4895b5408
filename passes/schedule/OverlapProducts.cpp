// Software pipelining of a loop that begins and ends with a product. By dependence alone, a step
// falls into five phases:
//
//   head     starts the first product
//   middle   what needs the first product, but not the previous step's last
//   late     what needs the previous step's last product, or writes registers that it reads
//   tail     starts the last product
//   finish   waits for it
//
// The new loop runs head(j), tail(j-1), middle(j), finish(j-1), late(j), so that the tensor cores
// work during `middle`. A loop of another shape stays as it is: it is slower, but right.

#include "passes/schedule/Integer.h"
#include "passes/schedule/Maps.h"
#include "passes/schedule/Passes.h"
#include "passes/schedule/attention/Softmax.h"

namespace resass::schedule {
#define GEN_PASS_DEF_OVERLAPPRODUCTS
#include "passes/schedule/Passes.h.inc"
} // namespace resass::schedule

using namespace mlir;
using namespace resass;
using namespace resass::schedule;

static bool isMultipleOf(Value value, Value base) {
  auto branch = value.getDefiningOp<scf::IfOp>();
  if (branch && branch.getNumResults() == 1)
    return isMultipleOf(branch.thenYield().getOperand(0), base) &&
           isMultipleOf(branch.elseYield().getOperand(0), base);
  auto map = value.getDefiningOp<tile::MapOp>();
  return value == base || (map && map->getOperand(0) == base && onlyScales(map->getOpOperand(0)));
}

namespace {

enum class StepPhase : uint8_t { Head, Middle, Late, Tail, Finish };

class LoopRotator {
public:
  explicit LoopRotator(scf::ForOp loop) : loop(loop), b(loop.getLoc(), loop) {}

  /// Whether the loop has the right shape.
  bool classify();
  void rotate(bool turns);

private:
  void emit(StepPhase phase, IRMapping &step);
  SmallVector<Value> stateAfter(const IRMapping &step);
  void restore(ValueRange state, IRMapping &previous, IRMapping &next);

  scf::ForOp loop;
  ImplicitLocOpBuilder b;
  DenseMap<Operation *, StepPhase> phases;
  /// The loop's argument that receives the last product.
  BlockArgument accumulator;
  hopper::AwaitOp lastWait;
  /// The values that the tail reads, which now cross into the next iteration.
  SetVector<Value> delayed;
};

bool LoopRotator::classify() {
  Block *body = loop.getBody();
  auto products = llvm::to_vector(body->getOps<hopper::ProductOp>());
  if (!hopper::NonemptyMark::of(loop) || products.size() < 2 ||
      llvm::any_of(*body, llvm::IsaPred<hopper::PutOp, hopper::ConvertOp>))
    return false;
  hopper::ProductOp first = products.front(), last = products.back();
  lastWait = hopper::awaitOf(last);
  auto take = last.getRhs().getDefiningOp<hopper::TakeOp>();
  if (!lastWait->hasOneUse() || *lastWait->user_begin() != body->getTerminator() || !take ||
      take->getBlock() != body || !llvm::hasNItems(take->getUses(), 2))
    return false;
  accumulator = loop.getRegionIterArgs()[lastWait->use_begin()->getOperandNumber()];
  for (Operation *user : take->getUsers())
    phases[user] = StepPhase::Finish;
  phases[lastWait] = StepPhase::Finish;
  phases[take] = phases[last] = StepPhase::Tail;

  DenseSet<Value> late = {accumulator};
  auto isLate = [&](Value value) { return late.contains(value); };
  for (Operation &op : body->without_terminator()) {
    if (phases.contains(&op))
      continue;
    if (llvm::any_of(inputsOf(&op), isLate) || llvm::is_contained(op.getResults(), last.getLhs())) {
      if (!isMemoryEffectFree(&op))
        return false;
      phases[&op] = StepPhase::Late;
      late.insert_range(op.getResults());
    } else {
      phases[&op] = first->isBeforeInBlock(&op) ? StepPhase::Middle : StepPhase::Head;
    }
  }

  for (Value operand : last->getOperands())
    if (operand != take && !loop.isDefinedOutsideOfLoop(operand))
      delayed.insert(operand);
  return llvm::all_of(delayed, [](Value value) { return tile::isTile(value.getType()); });
}

void LoopRotator::emit(StepPhase phase, IRMapping &step) {
  for (Operation &op : loop.getBody()->without_terminator())
    if (phases.at(&op) == phase)
      b.clone(op, step);
}

/// What the new loop carries: the old state less the accumulator, then the delayed values.
SmallVector<Value> LoopRotator::stateAfter(const IRMapping &step) {
  SmallVector<Value> state;
  for (Value value : loop.getYieldedValues())
    if (value != lastWait)
      state.push_back(step.lookupOrDefault(value));
  for (Value value : delayed)
    state.push_back(step.lookup(value));
  return state;
}

void LoopRotator::restore(ValueRange state, IRMapping &previous, IRMapping &next) {
  SmallVector<Value> arguments(loop.getRegionIterArgs());
  llvm::erase(arguments, accumulator);
  next.map(arguments, state.drop_back(delayed.size()));
  previous.map(delayed, state.take_back(delayed.size()));
}

void LoopRotator::rotate(bool turns) {
  // All warpgroups must take equally many turns.
  for (scf::ForOp idle : loop->getBlock()->getOps<scf::ForOp>())
    if (turns && hopper::IdleMark::of(idle)) {
      auto inner = ImplicitLocOpBuilder::atBlockTerminator(idle.getLoc(), idle.getBody());
      inner.create<hopper::TakeTurnOp>();
      inner.create<hopper::PassTurnOp>();
    }

  IRMapping opening;
  opening.map(loop.getInductionVar(), loop.getLowerBound());
  opening.map(loop.getRegionIterArgs(), loop.getInitArgs());
  for (StepPhase phase : {StepPhase::Head, StepPhase::Middle, StepPhase::Late})
    emit(phase, opening);
  // The first step need not scale zeros.
  for (Value value : delayed)
    if (isZero(opening.lookup(accumulator)) && isMultipleOf(value, accumulator))
      opening.map(value, opening.lookup(accumulator));

  Value second = Integer(b, loop.getLowerBound()) + loop.getStep();
  auto steady =
      b.create<scf::ForOp>(second, loop.getUpperBound(), loop.getStep(), stateAfter(opening));
  b.setInsertionPointToStart(steady.getBody());
  IRMapping previous, current;
  restore(steady.getRegionIterArgs(), previous, current);
  current.map(loop.getInductionVar(), steady.getInductionVar());
  emit(StepPhase::Head, current);
  // Left alone, warpgroups fall into step and leave the tensor cores idle together.
  if (turns) {
    OpBuilder beforeProduct(&steady.getBody()->back());
    beforeProduct.create<hopper::TakeTurnOp>(loop.getLoc());
  }
  emit(StepPhase::Tail, previous);
  if (turns)
    b.create<hopper::PassTurnOp>();
  emit(StepPhase::Middle, current);
  emit(StepPhase::Finish, previous);
  current.map(accumulator, previous.lookup(lastWait.getResult()));
  emit(StepPhase::Late, current);
  b.create<scf::YieldOp>(stateAfter(current));

  // Stages that only the heads read go back first, so that the producer can refill them.
  Operation *rest = loop->getNextNode();
  while (rest && (isa<hopper::ReleaseOp>(rest) || hopper::IdleMark::of(rest)))
    rest = rest->getNextNode();
  b.setInsertionPoint(loop->getBlock(), rest ? rest->getIterator() : loop->getBlock()->end());
  IRMapping closing, results;
  restore(steady.getResults(), closing, results);
  emit(StepPhase::Tail, closing);
  emit(StepPhase::Finish, closing);
  results.map(accumulator, closing.lookup(lastWait.getResult()));
  for (auto [result, argument] : llvm::zip(loop.getResults(), loop.getRegionIterArgs()))
    result.replaceAllUsesWith(results.lookup(argument));
  loop.erase();
}

struct OverlapProductsPass : schedule::impl::OverlapProductsBase<OverlapProductsPass> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().walk([&](scf::ForOp loop) {
      auto kernel = loop->getParentOfType<hopper::KernelOp>();
      LoopRotator rotator(loop);
      if (loop->getParentOfType<hopper::MathOp>() && rotator.classify())
        rotator.rotate(turns && kernel.getWarpgroups() > 1);
    });
    eraseUnused(getOperation());
  }
};

} // namespace
