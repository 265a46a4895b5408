// The tensor memory accelerator's copies, and stores to other blocks.

#include "passes/meaning/Async.h"

using namespace mlir;
using namespace resass;
using namespace resass::meaning;
using thread::Combination;

SmallVector<Value, 8> meaning::argumentRun(Context &c, StringRef slot, unsigned count) {
  OperandRange registers = c.op.getSources(c.op.getSlot(slot));
  if (registers.size() != count || c.operand(slot).value)
    c.decline("this kind of operand");
  return llvm::map_to_vector<8>(registers, [&](Value value) { return c.lookUp(value); });
}

static Value widePointer(Context &c, StringRef slot) {
  auto words = argumentRun(c, slot, 2);
  return c.pack(words[0], words[1]);
}

static unsigned takeRank(Context &c) {
  return c.takeOneOf({"1D", "2D", "3D", "4D", "5D"}).value_or(0) + 1;
}

/// The upper half of `slot` names the blocks.
static Value takeMulticast(Context &c, StringRef slot) {
  return c.take("MULTICAST") ? c.shiftRight(c.integer(slot), 16) : Value();
}

static Combination takeCombination(Context &c) {
  std::optional<unsigned> found = c.takeOneOf({"ADD", "MIN", "MAX"});
  return found ? static_cast<Combination>(*found + 1) : Combination::Replace;
}

static void loadTensor(Context &c) {
  auto box = argumentRun(c, "box", 2 + takeRank(c));
  c.create<thread::TensorLoadOp>(widePointer(c, "map"), ArrayRef(box).drop_front(2), box[0], box[1],
                                 takeMulticast(c, "c"), c.guard());
}

static void storeTensor(Context &c) {
  auto box = argumentRun(c, "box", 1 + takeRank(c));
  c.create<thread::TensorStoreOp>(takeCombination(c), box[0], widePointer(c, "map"),
                                  ArrayRef(box).drop_front(), c.guard());
}

static Type takeBulkElement(Context &c) {
  if (c.take("F32"))
    return c.getF32Type();
  if (std::optional<unsigned> real = c.takeOneOf({"F16", "BF16", "F64"}))
    return std::array<Type, 3>{c.getF16Type(), c.getBF16Type(), c.getF64Type()}[*real];
  unsigned integer = c.takeOneOf({"S32", "U64", "S64"}).value_or(3);
  return c.getIntegerType(integer == 1 || integer == 2 ? 64 : 32, /*isSigned=*/integer % 2 == 0);
}

/// The first modifier is the target's space, and the second the source's.
static void copyBulk(Context &c) {
  bool toGlobal = c.takeNextOf({"G", "S"}) == 0U, fromGlobal = c.takeNextOf({"G", "S"}) == 0U;
  c.takeAll({"RN", "LTC64B", "LTC128B", "LTC256B"});
  Value bytes = c.shiftLeft(c.both(c.integer("size"), c.constant(0xffff)), 4);
  Value source = fromGlobal ? widePointer(c, "from") : argumentRun(c, "from", 1).front();
  if (toGlobal && fromGlobal)
    c.decline("global memory on both sides");
  if (toGlobal) {
    c.create<thread::BulkStoreOp>(takeCombination(c), takeBulkElement(c), source, bytes,
                                  widePointer(c, "to"), c.guard());
    return;
  }
  auto to = argumentRun(c, "to", 2);
  c.create<thread::BulkLoadOp>(source, bytes, to[0], to[1], takeMulticast(c, "size"), c.guard());
}

static void storeRemote(Context &c) {
  if (!c.op.getUniformSources(c.op.getSlot("address")).empty())
    c.decline("this kind of address");
  auto to = argumentRun(c, "address", 2);
  unsigned words = c.take("128") ? 4 : c.take("64") ? 2 : 1;
  c.create<thread::RemoteStoreOp>(c.words("b", words), to[0], to[1], c.guard());
}

void meaning::addAsyncCopyMeanings(Meanings &meanings) {
  meanings["UTMALDG"] = loadTensor;
  meanings["UTMASTG"] = meanings["UTMAREDG"] = storeTensor;
  meanings["UBLKCP"] = meanings["UBLKRED"] = copyBulk;
  meanings["STAS"] = storeRemote;
  meanings["UTMACMDFLUSH"] = [](Context &c) {
    c.create<thread::CommitOp>(thread::Queue::Stores, c.guard());
  };
  // Prefetches change no result.
  meanings["UTMACCTL"] = [](Context &c) {
    if (c.takeOneOf({"PF", "IV", "IVALL"}) != 0U)
      sendSignal<thread::Signal::ForgetMaps>(c);
  };
  meanings["UTMAPF"] = meanings["UBLKPF"] = [](Context &c) {
    c.take("L2");
    takeRank(c);
  };
}
