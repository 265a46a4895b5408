// Branches, calls, divergence and reconvergence.

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "verify/machine/Executor.h"

using namespace resass;
using namespace resass::machine;
namespace cf = mlir::cf;
namespace func = mlir::func;
using mlir::ValueRange;

Path *Executor::split(Mask lanes) {
  if (lanes == path->lanes)
    return nullptr;
  Path &rest = warp->paths.emplace_back(*path);
  rest.lanes &= ~lanes;
  path->lanes = lanes;
  return &rest;
}

void Executor::wait(Path::State state, unsigned key, Mask partners) {
  path->state = state;
  path->key = key;
  path->partners = partners;
  path->waitsAt = step;
  yields = true;
}

void Executor::requireWholeWarp() {
  if (path->lanes != warp->live)
    fail(Fault::Kind::Misuse, "Only a part of the warp runs an instruction that needs all of it.");
}

bool Executor::finishMeetings(Warp &waiting, bool always) {
  llvm::SmallVector<Path *> finished;
  for (Path &one : waiting.paths) {
    if (one.state != Path::State::Meeting)
      continue;
    Mask missing = one.partners & waiting.live;
    for (const Path &other : waiting.paths)
      if (other.state == Path::State::Meeting && other.key == one.key &&
          // A callee saves its caller's sets, so each depth of calls has its own.
          (one.key != Path::anySet ? other.calls.size() == one.calls.size()
                                   : !((other.partners ^ one.partners) & waiting.live)))
        missing &= ~other.lanes;
    if (!missing || (always && one.key != Path::anySet))
      finished.push_back(&one);
  }
  for (Path *one : finished)
    one->state = Path::State::Ready;
  for (auto one = waiting.paths.begin(); one != waiting.paths.end(); ++one)
    for (auto other = std::next(one); other != waiting.paths.end();) {
      bool merges = one->state == Path::State::Ready && other->state == Path::State::Ready &&
                    one->next == other->next && one->calls == other->calls;
      one->lanes |= merges ? other->lanes : 0;
      other = merges ? waiting.paths.erase(other) : std::next(other);
    }
  return !finished.empty();
}

/// All at once, since a loop's back edge may swap its values.
static void passValues(Executor &e, ValueRange sources, ValueRange targets) {
  llvm::SmallVector<std::pair<mlir::Value, Lanes>, 0> moved;
  moved.reserve(sources.size());
  for (auto [source, target] : llvm::zip(sources, targets))
    if (source != target)
      moved.emplace_back(target, e[source]);
  for (const auto &[target, lanes] : moved)
    e.set(target, lanes);
}

static void jump(Executor &e, mlir::Block *block, ValueRange arguments) {
  passValues(e, arguments, block->getArguments());
  e.path->next = e.code.starts.at(block);
}

/// The path's other lanes come to the branch again, as a path of their own.
static void jumpWith(Executor &e, Mask lanes, mlir::Block *block, ValueRange arguments) {
  if (Path *rest = e.split(lanes))
    --rest->next;
  jump(e, block, arguments);
}

static void branchOnCondition(Executor &e, cf::CondBranchOp op) {
  if (Mask taken = e.where(op.getCondition()))
    jumpWith(e, taken, op.getTrueDest(), op.getTrueDestOperands());
  else
    jump(e, op.getFalseDest(), op.getFalseDestOperands());
}

static void branchOnValue(Executor &e, cf::SwitchOp op) {
  const Lanes &flags = e[op.getFlag()];
  uint64_t flag = e.first(op.getFlag(), e.path->lanes);
  Mask alike = 0;
  forEachLane(e.path->lanes, [&](unsigned lane) { alike |= Mask{flags[lane] == flag} << lane; });
  if (auto cases = op.getCaseValues())
    for (auto [i, value] : llvm::enumerate(cases->getValues<llvm::APInt>()))
      if (value.getZExtValue() == flag)
        return jumpWith(e, alike, op.getCaseDestinations()[i], op.getCaseOperands(i));
  jumpWith(e, alike, op.getDefaultDestination(), op.getDefaultOperands());
}

static void exitLanes(Executor &e) {
  e.warp->live &= ~e.path->lanes;
  e.warp->paths.remove_if([&](const Path &path) { return &path == e.path; });
  e.path = nullptr;
  e.yields = true;
  e.finishBarriers(*e.warp->block);
  e.notify();
}

static void callFunction(Executor &e, func::CallOp op) {
  if (mlir::Block *entry = e.code.callees.lookup(op)) {
    e.path->calls.push_back(e.path->next - 1);
    return jump(e, entry, op.getOperands());
  }
  // The rest are the driver's. What a kernel prints is not compared.
  if (op.getCallee() == "__assertfail")
    e.fail(Fault::Kind::Trap, "An assertion fails.");
  if (op.getCallee() != "vprintf")
    e.fail(Fault::Kind::Unmodelled, "The CPU machine can't call " + op.getCallee().str() + ".");
  for (mlir::Value result : op.getResults())
    e.set(result, 0);
}

static void returnFromCall(Executor &e, func::ReturnOp op) {
  if (e.path->calls.empty())
    return exitLanes(e);
  uint32_t call = e.path->calls.pop_back_val();
  passValues(e, op.getOperands(), e.code.steps[call].op->getResults());
  e.path->next = call + 1;
}

static void joinSet(Executor &e, thread::JoinOp op) {
  Mask lanes = e.where(op.getEnabled()), partners = 0;
  if (!lanes)
    return;
  e.split(lanes);
  forEachLane(lanes, [&](unsigned lane) { partners |= e.warp->sets[op.getSet()][lane]; });
  if (partners & e.warp->live & ~lanes || e.warp->paths.size() > 1)
    e.wait(Path::State::Meeting, op.getSet(), partners);
}

static void leaveSet(Executor &e, thread::LeaveOp op) {
  Mask lanes = e.where(op.getEnabled());
  for (Mask &set : e.warp->sets[op.getSet()])
    set &= ~lanes;
  for (Path &path : e.warp->paths)
    if (path.state == Path::State::Meeting && path.key == op.getSet())
      path.partners &= ~lanes;
}

/// The lanes that `mask` names in any active lane.
static Mask namedLanes(Executor &e, mlir::Value mask) {
  Mask named = 0;
  forEachLane(e.path->lanes, [&](unsigned lane) { named |= e[mask][lane]; });
  return named;
}

void machine::addControlHandlers(Handlers &handlers) {
  handlers.add(+[](Executor &e, cf::BranchOp op) { jump(e, op.getDest(), op.getDestOperands()); });
  handlers.add(branchOnCondition);
  handlers.add(branchOnValue);
  handlers.add(callFunction);
  handlers.add(returnFromCall);

  handlers.add(+[](Executor &e, thread::SplitOp op) {
    Mask lanes = e.where(op.getEnabled());
    forEachLane(lanes, [&](unsigned lane) { e.warp->sets[op.getSet()][lane] = lanes; });
  });
  handlers.add(joinSet);
  handlers.add(leaveSet);
  handlers.add(+[](Executor &e, thread::SaveSetOp op) {
    forEachLane(e.path->lanes, [&](unsigned lane) {
      Mask &set = e.warp->sets[op.getSet()][lane];
      e.slot(op)[lane] = op.getClear() ? std::exchange(set, 0) : set;
    });
  });
  handlers.add(+[](Executor &e, thread::RestoreSetOp op) {
    forEachLane(e.path->lanes,
                [&](unsigned lane) { e.warp->sets[op.getSet()][lane] = e[op.getMask()][lane]; });
  });
  handlers.add(+[](Executor &e, thread::SyncWarpOp op) {
    if (op.getMask() && e.warp->paths.size() > 1)
      e.wait(Path::State::Meeting, Path::anySet, namedLanes(e, op.getMask()));
  });
  handlers.add(+[](Executor &e, thread::DivergedOp op) {
    e.set(op, (namedLanes(e, op.getMask()) & e.warp->live & ~e.where(op.getCondition())) != 0);
  });

  handlers.add(+[](Executor &e, thread::SleepOp) { e.yields = true; });
  handlers.add(+[](Executor &e, thread::TrapOp op) {
    if (e.where(op.getEnabled()))
      e.fail(Fault::Kind::Trap, "The kernel traps.");
  });
}
