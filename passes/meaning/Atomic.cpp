// Atomic operations and reductions in memory.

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
/// anew. Those are two additions here. Between them each arrival borrows 2^20, which is more than
/// a phase has arrivals, so the parity only changes once the last has read the low word.
Value meaning::arriveInMemory(Context &c, thread::Space space, Value address) {
  constexpr int64_t loan = 1 << 20;
  Type word = c.getI32Type();
  Value always = c.constant(1, 1);
  Value upper = c.add(address, c.constant(4, address.getType().getIntOrFloatBitWidth()));
  auto add = [&](TypeRange results, Value amount) {
    return c.create<thread::AtomicOp>(results, thread::Update::Add, word, space, upper, always,
                                      amount, thread::Scope::Block);
  };
  auto lowIf = [&](Value condition) {
    return c.create<thread::LoadOp>(word, space, address, condition, thread::Scope::Block)
        .getValues()
        .front();
  };
  Value low = lowIf(always), high = add(word, c.constant(1 - loan)).getOld().front();
  Value isLast =
      c.compare(arith::CmpIPredicate::eq, c.either(high, c.constant(-loan)), c.constant(-1));
  // The condition keeps the last arrival's load behind its addition.
  Value awaited = c.both(c.add(lowIf(isLast), c.constant(1 << 30)), c.constant(INT32_MAX));
  add({}, c.add(c.select(isLast, awaited, c.constant(0)), c.constant(loan)));
  return c.pack(low, c.either(high, c.constant(INT32_MAX & -loan)));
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
