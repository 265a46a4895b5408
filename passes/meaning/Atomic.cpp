// Atomic operations and reductions in memory.

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "passes/meaning/Context.h"

using namespace mlir;
using namespace resass;
using namespace resass::meaning;

static Type takeAtomicElement(Context &c) {
  if (c.takeOneOf({"F16x2", "F16x4", "F16x8"}))
    return c.getF16Type();
  if (c.takeOneOf({"BF16x2", "BF16x4", "BF16x8"}))
    return c.getBF16Type();
  if (c.take("F64"))
    return c.getF64Type();
  if (c.takeOneOf({"F32", "F32x2", "F32x4"})) {
    if (!c.take("FTZ"))
      c.decline("subnormal numbers");
    return c.getF32Type();
  }
  unsigned index = c.takeOneOf({"32", "S32", "64", "S64"}).value_or(0);
  return c.getIntegerType(index < 2 ? 32 : 64, index % 2 == 1);
}

/// The low word is 2^30 less the arrivals of a phase. The high word is the phase's parity above
/// 2^31 less the arrivals awaited. So the last arrival carries into the parity, and then counts
/// anew. The lowest lane arrives for all at its barrier: each alone would fail hundreds of times.
Value meaning::arriveInMemory(Context &c, thread::Space space, Value address) {
  using enum arith::CmpIPredicate;
  SmallVector<Type> pair(2, c.getI32Type());
  Value always = c.constant(1, 1);
  Block *before = c.getInsertionBlock();
  Block *attempt = c.createBlock(before->getParent(), std::next(before->getIterator()));
  c.create<thread::SyncWarpOp>(c.create<thread::BallotOp>(always));
  Value peers = c.create<thread::MatchOp>(address), lane = c.create<NVVM::LaneIdOp>(pair[0]);
  Value lower = c.invert(c.create<arith::ShLIOp>(c.constant(-1), lane));
  Value rank = c.create<math::CtPopOp>(c.both(peers, lower));
  Value leader = c.create<math::CountLeadingZerosOp>(c.create<thread::ReverseOp>(peers));
  ValueRange old =
      c.create<thread::LoadOp>(pair, space, address, always, thread::Scope::Block).getValues();
  Value missing = c.add(c.both(c.invert(old[1]), c.constant(INT32_MAX)), c.constant(1));
  Value count = c.create<arith::MinUIOp>(c.create<math::CtPopOp>(peers), missing);
  Value awaited = c.both(c.add(old[0], c.constant(1 << 30)), c.constant(INT32_MAX));
  Value next =
      c.add(c.add(old[1], count), c.select(c.compare(eq, count, missing), awaited, c.constant(0)));
  ValueRange found =
      c.create<thread::AtomicOp>(pair, thread::Update::CompareExchange, c.getIntegerType(64, false),
                                 space, address, c.compare(eq, lane, leader),
                                 ValueRange{old[0], old[1], old[0], next}, thread::Scope::Block)
          .getOld();
  Value stored = c.compare(eq, c.pack(found[0], found[1]), c.pack(old[0], old[1]));
  auto ofLeader = [&](Value word) -> Value {
    return c.create<thread::ShuffleOp>(word, leader, ValueRange());
  };
  Value hasArrived = c.compare(ult, rank, ofLeader(c.select(stored, count, c.constant(0))));
  Value state = c.pack(old[0], c.add(ofLeader(old[1]), rank));
  Block *after = c.createBlock(attempt->getParent(), std::next(attempt->getIterator()));
  c.setInsertionPointToEnd(before);
  // With a guard, this set is in use already, and ends right behind the loop.
  if (!c.instruction.isGuarded())
    c.create<thread::SplitOp>(thread::laneSets - 1, always);
  c.create<cf::BranchOp>(attempt);
  c.setInsertionPointToEnd(attempt);
  c.create<cf::CondBranchOp>(hasArrived, after, attempt);
  c.setInsertionPointToEnd(after);
  if (!c.instruction.isGuarded())
    c.create<thread::JoinOp>(thread::laneSets - 1, always);
  return state;
}

template <thread::Space space>
static void updateAtomically(Context &c) {
  c.takeAll({"E", "RN", "SPIN"});
  takeEviction(c);
  if (c.translation.source.getArch() < isa::Arch::Sm90 && c.take("ARRIVE")) {
    c.take("64");
    takeScope(c);
    c.branchOnGuard();
    c.write("d", arriveInMemory(c, space, c.address("address", space)));
    return c.write("pu", c.constant(1, 1));
  }
  // .POPC.INC adds the number of lanes, and .CAST tells whether it stored.
  bool countsLanes = c.take("POPC") && c.take("INC"), tellsSuccess = c.take("CAST");
  // In the order of thread::Update.
  std::optional<unsigned> named =
      c.takeOneOf({"ADD", "MIN", "MAX", "INC", "DEC", "AND", "OR", "XOR", "EXCH", "CAS"});
  if (!named && !countsLanes && !tellsSuccess)
    c.decline("this operation");
  auto update = tellsSuccess ? thread::Update::CompareExchange
                             : static_cast<thread::Update>(named.value_or(0));
  Type element = takeAtomicElement(c);
  unsigned count = countsLanes ? 1 : c.operand("b").reg.count;
  SmallVector<Value, 4> words =
      countsLanes ? SmallVector<Value, 4>{c.constant(1)} : c.words("b", count);
  if (update == thread::Update::CompareExchange)
    words.append(c.words("c", count));
  thread::Scope scope = std::max(takeScope(c), thread::Scope::Block);
  Value address = c.address("address", space);
  // From sm_100 on, a form without a result tells in its predicate.
  bool tellsInPredicate = tellsSuccess && !c.has("d");
  bool fetches = c.isUsed(tellsInPredicate ? "pu" : "d");
  auto atomic =
      c.create<thread::AtomicOp>(SmallVector<Type>(fetches ? count : 0, c.getI32Type()), update,
                                 element, space, address, c.guard(), words, scope);
  // The hardware may refuse an address outside global memory, and leave it to a loop in the
  // program. This op serves all addresses.
  c.write("pu", c.constant(1, 1));
  if (atomic.getOld().empty())
    return;
  if (!tellsSuccess)
    return c.write("d", atomic.getOld());
  Value stored = c.constant(1, 1);
  for (auto [old, expected] : llvm::zip(atomic.getOld(), words))
    stored = c.both(stored, c.compare(arith::CmpIPredicate::eq, old, expected));
  if (tellsInPredicate)
    return c.write("pu", stored);
  c.write("d", c.resize(stored, 32 * count));
}

void meaning::addAtomicMeanings(Meanings &meanings) {
  meanings["ATOMG"] = meanings["RED"] = meanings["REDG"] = updateAtomically<thread::Space::Global>;
  meanings["ATOM"] = updateAtomically<thread::Space::Generic>;
  meanings["ATOMS"] = updateAtomically<thread::Space::Shared>;
}
