// Instructions that make threads wait: for their warp, for their block, or for a time.

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/Matchers.h"
#include "passes/meaning/Context.h"

using namespace mlir;
using namespace resass;
using namespace resass::meaning;

static Value executes(Context &c) { return c.both(c.guard(), c.predicate("pp")); }

template <typename Op>
static void changeSet(Context &c) {
  // These say whether the lanes must meet, or only should. Here they always do.
  c.takeAll({"RELIABLE", "RECONVERGENT"});
  c.create<Op>(c.operand("barrier").reg.index, executes(c));
}

static void moveSet(Context &c) {
  auto isSet = [&](StringRef slot) { return c.operand(slot).reg.file == isa::RegisterFile::B; };
  if (c.operand("d").kind == isa::OperandKind::Name ||
      c.operand("b").kind == isa::OperandKind::Name)
    c.decline("the thread's state");
  c.take("32");
  c.branchOnGuard();
  Value mask = isSet("b") ? c.create<thread::SaveSetOp>(c.operand("b").reg.index, c.take("CLEAR"))
                          : c.integer("b");
  if (isSet("d"))
    c.create<thread::RestoreSetOp>(c.operand("d").reg.index, mask);
  else
    c.write("d", mask);
}

static void synchronizeWarp(Context &c) {
  c.takeAll({"EXCLUSIVE", "COLLECTIVE"});
  c.branchOnGuard(c.predicate("pp"));
  c.create<thread::SyncWarpOp>(c.take("ALL") ? c.constant(-1) : c.integer("mask"));
}

static void blockBarrier(Context &c) {
  using enum arith::CmpIPredicate;
  c.take("DEFER_BLOCKING");
  Value id = c.integer("a"), threads = c.integer("b");
  // A single register holds the barrier in its low four bits, and the count above them.
  if (!c.isZero("a") && c.operand("a").kind == isa::OperandKind::Register) {
    if (c.has("b") && c.operand("b").reg == c.operand("a").reg)
      threads = c.both(c.shiftRight(threads, 4), c.constant(0xfff));
    id = c.both(id, c.constant(15));
  }
  if (c.take("RED")) {
    if (c.instruction.isGuarded())
      c.decline("a guard");
    bool needsAll = c.takeOneOf({"AND", "OR", "POPC"}) == 0U;
    Value vote = c.predicate("pp");
    Value count = c.create<thread::BarrierCountOp>(id, threads, needsAll ? c.invert(vote) : vote);
    c.translation.barrierResult = {c.op->getBlock(), c.instruction.has("POPC") ? count : Value(),
                                   c.compare(needsAll ? eq : ne, count, c.constant(0))};
    return;
  }
  bool arrives = c.takeOneOf({"SYNC", "ARV"}) == 1U;
  if (!arrives && !c.instruction.isGuarded() && matchPattern(id, m_Zero()) &&
      matchPattern(threads, m_Zero()))
    c.create<NVVM::Barrier0Op>();
  else
    c.create<thread::BarrierOp>(id, threads, c.guard(), arrives);
}

static void readBarrierResult(Context &c) {
  const Translation::BarrierResult &result = c.translation.barrierResult;
  if (!c.take("RESULT") || result.block != c.op->getBlock())
    c.decline("no reducing barrier before it");
  if (result.count)
    c.write("d", result.count);
  c.write("pu", result.outcome);
}

void meaning::addSynchronizationMeanings(Meanings &meanings) {
  meanings["BSSY"] = changeSet<thread::SplitOp>;
  meanings["BSYNC"] = changeSet<thread::JoinOp>;
  meanings["BREAK"] = changeSet<thread::LeaveOp>;
  meanings["BMOV"] = moveSet;
  meanings["WARPSYNC"] = synchronizeWarp;
  // This is all that remains of a __syncwarp() where the lanes are known to be together.
  meanings["NOP"] = [](Context &c) { c.create<thread::SyncWarpOp>(Value()); };
  meanings["YIELD"] = meanings["ENDCOLLECTIVE"] = [](Context &) {};
  meanings["BAR"] = blockBarrier;
  meanings["B2R"] = readBarrierResult;
  meanings["NANOSLEEP"] = [](Context &c) {
    c.takeAll({"WARP", "RAND", "SYNCS"});
    c.create<thread::SleepOp>(c.select(executes(c), c.integer("b"), c.constant(0)));
  };
  meanings["BPT"] = [](Context &c) {
    c.take("TRAP");
    c.create<thread::TrapOp>(c.guard());
  };
}
