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

template <thread::Space space>
static void updateAtomically(Context &c) {
  c.takeAll({"E", "RN", "SPIN"});
  takeEviction(c);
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
  auto atomic =
      c.create<thread::AtomicOp>(SmallVector<Type>(c.isUsed("d") ? count : 0, c.getI32Type()),
                                 update, element, space, address, c.guard(), words, scope);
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
  c.write("d", c.resize(stored, 32 * count));
}

void meaning::addAtomicMeanings(Meanings &meanings) {
  meanings["ATOMG"] = meanings["RED"] = meanings["REDG"] = updateAtomically<thread::Space::Global>;
  meanings["ATOM"] = updateAtomically<thread::Space::Generic>;
  meanings["ATOMS"] = updateAtomically<thread::Space::Shared>;
}
