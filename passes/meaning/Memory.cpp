// Loads, stores, asynchronous copies and barriers.

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "passes/meaning/Context.h"

using namespace mlir;
using namespace resass;
using namespace resass::meaning;
using thread::Space;

namespace {
struct AccessSize {
  unsigned count, width;
  bool isSigned;
};
} // namespace

/// Also takes the hints to caches, which change no result.
static AccessSize takeAccessSize(Context &c) {
  c.takeAll(
      {"E", "CONSTANT", "BYPASS", "EF", "EL", "EU", "LU", "NA", "LTC64B", "LTC128B", "LTC256B"});
  constexpr std::array<AccessSize, 7> sizes = {{{1, 8, false},
                                                {1, 8, true},
                                                {1, 16, false},
                                                {1, 16, true},
                                                {2, 32, false},
                                                {4, 32, false},
                                                {1, 32, false}}};
  return sizes[c.takeOneOf({"U8", "S8", "U16", "S16", "64", "128"}).value_or(6)];
}

static void requireNoCondition(Context &c) {
  if (c.has("pp") && (!c.isZero("pp") || c.operand("pp").invert))
    c.decline("a second predicate");
}

template <Space space>
static void loadFrom(Context &c) {
  requireNoCondition(c);
  AccessSize size = takeAccessSize(c);
  auto load = c.create<thread::LoadOp>(SmallVector<Type>(size.count, c.getIntegerType(size.width)),
                                       space, c.address("address", space), c.guard());
  c.write("d", llvm::map_to_vector(load.getValues(), [&](Value value) {
            return c.resize(value, 32, size.isSigned);
          }));
}

template <Space space>
static void storeTo(Context &c) {
  AccessSize size = takeAccessSize(c);
  auto values = llvm::map_to_vector(c.words("b", size.count),
                                    [&](Value word) { return c.resize(word, size.width); });
  c.create<thread::StoreOp>(space, c.address("address", space), c.guard(), values);
}

static void loadConstant(Context &c) {
  requireNoCondition(c);
  AccessSize size = takeAccessSize(c);
  if (size.width == 32)
    return c.write("d", c.words("address", size.count));
  const isa::Operand &source = c.operand("address");
  if (source.kind != isa::OperandKind::Constant || source.bank || source.descriptor ||
      (source.reg && !source.reg.isZero()) || source.value % (size.width / 8))
    c.decline("this kind of operand");
  Value word = c.constantWord(source.value & ~3);
  unsigned first = source.value % 4 * 8;
  c.write("d", size.isSigned
                   ? c.shiftRight(c.shiftLeft(word, 32 - size.width - first), 32 - size.width, true)
                   : c.both(c.shiftRight(word, first), c.constant((1 << size.width) - 1)));
}

static void copyToShared(Context &c) {
  AccessSize size = takeAccessSize(c);
  c.create<thread::CopyAsyncOp>(c.address("shared", Space::Shared),
                                c.address("address", Space::Global), c.guard(), c.predicate("pp"),
                                4 * size.count);
}

static void requireUnconditional(Context &c) {
  requireNoCondition(c);
  if (c.instruction.isGuarded())
    c.decline("a guard");
}

static void waitForScoreboard(Context &c) {
  c.take("LE");
  // The other scoreboards order registers, which SSA already does.
  if (!c.has("scoreboard") ||
      !(c.translation.copyScoreboards >> (c.operand("scoreboard").name.back() - '0') & 1))
    return;
  requireUnconditional(c);
  c.create<NVVM::CpAsyncWaitGroupOp>(c.immediate("count").value_or(0));
}

static void blockBarrier(Context &c) {
  requireUnconditional(c);
  c.take("DEFER_BLOCKING");
  if (!c.take("SYNC") || c.immediate("a") != 0U || c.immediate("b").value_or(!c.isZero("b")))
    c.decline("anything but all threads waiting at barrier 0");
  c.create<NVVM::Barrier0Op>();
}

void meaning::addMemoryMeanings(Meanings &meanings) {
  meanings["LDG"] = loadFrom<Space::Global>;
  meanings["LDS"] = loadFrom<Space::Shared>;
  meanings["LDL"] = loadFrom<Space::Local>;
  meanings["STG"] = storeTo<Space::Global>;
  meanings["STS"] = storeTo<Space::Shared>;
  meanings["STL"] = storeTo<Space::Local>;
  meanings["LDC"] = loadConstant;
  meanings["LDGSTS"] = copyToShared;
  meanings["LDGDEPBAR"] = [](Context &c) {
    requireUnconditional(c);
    c.create<NVVM::CpAsyncCommitGroupOp>();
  };
  meanings["DEPBAR"] = waitForScoreboard;
  meanings["BAR"] = blockBarrier;
}
