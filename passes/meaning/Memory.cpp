// Loads, stores, asynchronous copies and fences.

#include "dialects/thread/Async.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "passes/meaning/Context.h"

using namespace mlir;
using namespace resass;
using namespace resass::meaning;
using thread::Scope;
using thread::Space;

AccessSize meaning::takeAccessSize(Context &c) {
  c.take("E");
  constexpr std::array<AccessSize, 7> sizes = {{{1, 8, false},
                                                {1, 8, true},
                                                {1, 16, false},
                                                {1, 16, true},
                                                {2, 32, false},
                                                {4, 32, false},
                                                {1, 32, false}}};
  return sizes[c.takeOneOf({"U8", "S8", "U16", "S16", "64", "128"}).value_or(6)];
}

Scope meaning::takeScope(Context &c) {
  bool isReadOnly = c.take("CONSTANT"), isStrong = c.take("STRONG");
  // sm_75 gives every access a scope, and has one for the block that is less than the SM's.
  bool isTuring = c.translation.source.getArch() == isa::Arch::Sm75;
  if (!isStrong) {
    if (isTuring)
      c.takeOneOf({"CTA", "SM", "GPU", "SYS"});
    return isReadOnly ? Scope::ReadOnly : Scope::Weak;
  }
  return c.take(isTuring ? "CTA" : "SM") ? Scope::Block
         : c.takeOneOf({"GPU", "SM"})    ? Scope::Device
                                         : (c.take("SYS"), Scope::System);
}

thread::Eviction meaning::takeEviction(Context &c) {
  // "Last use" only lets the cache drop the line.
  c.take("LU");
  std::optional<unsigned> hint = c.takeOneOf({"EF", "EL", "EU", "NA"});
  return static_cast<thread::Eviction>(hint ? *hint + 1 : 0);
}

static unsigned takePrefetch(Context &c) {
  std::optional<unsigned> size = c.takeOneOf({"LTC64B", "LTC128B", "LTC256B"});
  return size ? 64 << *size : 0;
}

SmallVector<Value> meaning::maskedValues(ValueRange values, unsigned mask) {
  SmallVector<Value> kept;
  for (auto [index, value] : llvm::enumerate(values))
    if (mask >> index & 1)
      kept.push_back(value);
  return kept;
}

void meaning::writeLoaded(Context &c, ValueRange values, AccessSize size) {
  c.write("d", llvm::map_to_vector(
                   values, [&](Value value) { return c.resize(value, 32, size.isSigned); }));
}

/// Of 32 bytes, the operands `halves` hold those words of each half that the mask has, side by
/// side.
static void accessSector(Context &c, std::array<StringRef, 2> halves) {
  c.takeAll({"E", "256", "EFL2", "ENL2", "ELL2"});
  Scope scope = takeScope(c);
  thread::Eviction eviction = takeEviction(c);
  unsigned prefetch = takePrefetch(c), mask = c.immediate("mask").value_or(0xff);
  if (scope > Scope::ReadOnly)
    c.decline("32 bytes that must stay together");
  Value enabled = c.both(c.guard(), c.predicate("pp")), start = c.address("address", Space::Global);
  for (auto [half, slot] : llvm::enumerate(halves)) {
    unsigned words = mask >> 4 * half & 15;
    Value address = c.add(start, c.constant(16 * static_cast<int64_t>(half), 64));
    if (!words)
      continue;
    if (c.operand(slot).isRead) {
      SmallVector<Value, 4> values = c.words(slot, std::popcount(words));
      if (words == 15)
        c.create<thread::StoreOp>(Space::Global, address, enabled, values, scope, eviction);
      else
        for (Value value : values) {
          Value place = c.add(address, c.constant(int64_t{4} * std::countr_zero(words), 64));
          c.create<thread::StoreOp>(Space::Global, place, enabled, value, scope, eviction);
          words &= words - 1;
        }
      continue;
    }
    auto load = c.create<thread::LoadOp>(SmallVector<Type>(4, c.getI32Type()), Space::Global,
                                         address, enabled, scope, eviction, prefetch);
    c.write(slot, maskedValues(load.getValues(), words));
  }
}

template <Space space>
static void loadFrom(Context &c) {
  if (c.instruction.has("256"))
    return accessSector(c, {"d", "e"});
  // A hint of sm_75 that lanes may share addresses.
  c.take("U");
  AccessSize size = takeAccessSize(c);
  Value enabled = c.both(c.guard(), c.predicate("pp")), address = c.address("address", space);
  auto load =
      c.create<thread::LoadOp>(SmallVector<Type>(size.count, c.getIntegerType(size.width)), space,
                               address, enabled, takeScope(c), takeEviction(c), takePrefetch(c));
  writeLoaded(c, load.getValues(), size);
}

template <Space space>
static void storeTo(Context &c) {
  if (c.instruction.has("256"))
    return accessSector(c, {"b", "c"});
  AccessSize size = takeAccessSize(c);
  auto values = llvm::map_to_vector(c.words("b", size.count),
                                    [&](Value word) { return c.resize(word, size.width); });
  Value enabled = c.guard(), address = c.address("address", space);
  c.create<thread::StoreOp>(space, address, enabled, values, takeScope(c), takeEviction(c));
}

static void loadConstant(Context &c) {
  if (c.instruction.has("256") && c.operand("address").kind == isa::OperandKind::Address)
    return accessSector(c, {"d", "e"});
  if (c.take("256")) {
    SmallVector<Value, 4> words = c.constants("address", 8);
    unsigned mask = c.immediate("mask").value_or(0xff);
    c.write("d", maskedValues(words, mask & 15));
    return c.write("e", maskedValues(words, mask & 0xf0));
  }
  AccessSize size = takeAccessSize(c);
  // The uniform datapath also reads global memory that doesn't change.
  if (c.operand("address").kind == isa::OperandKind::Address) {
    Value enabled = c.both(c.guard(), c.predicate("pp"));
    auto load = c.create<thread::LoadOp>(
        SmallVector<Type>(size.count, c.getIntegerType(size.width)), Space::Global,
        c.address("address", Space::Global), enabled, Scope::ReadOnly);
    return writeLoaded(c, load.getValues(), size);
  }
  if (size.width == 32 || c.translation.wholeValues)
    return writeLoaded(c, c.constants("address", size.count, size.width), size);
  // Recovery follows masks and shifts of whole words best.
  Value value = c.constants("address", 1, size.width).front();
  auto narrowing = value.getDefiningOp<arith::TruncIOp>();
  if (!narrowing)
    return writeLoaded(c, value, size);
  Value word = narrowing.getIn();
  unsigned spare = 32 - size.width;
  c.write("d", size.isSigned ? c.shiftRight(c.shiftLeft(word, spare), spare, true)
                             : c.both(word, c.constant((1 << size.width) - 1)));
}

static void copyToShared(Context &c) {
  AccessSize size = takeAccessSize(c);
  c.take("CONSTANT");
  takeEviction(c);
  Value valid = c.predicate("pp"), enabled = c.guard();
  Value source = c.address("address", Space::Global), target = c.address("shared", Space::Shared);
  c.create<thread::CopyAsyncOp>(target, source, enabled, valid, 4 * size.count, c.take("ZFILL"),
                                c.take("BYPASS"), takePrefetch(c));
}

/// How many groups a DEPBAR leaves in flight, if it waits for one of `scoreboards` at all.
static std::optional<uint32_t> groupsLeft(Context &c, unsigned scoreboards) {
  if (c.immediate("others").value_or(0) & scoreboards)
    return 0;
  if (!c.has("scoreboard") || !(scoreboards >> (c.operand("scoreboard").name.back() - '0') & 1))
    return std::nullopt;
  if (!c.immediate("count"))
    c.decline("a count in a register");
  return c.immediate("count");
}

/// The scoreboards that count no copies order registers, which SSA already does.
static void waitForScoreboard(Context &c) {
  c.take("LE");
  if (std::optional<uint32_t> left = groupsLeft(c, c.translation.bulkStoreScoreboards))
    c.create<thread::AwaitOp>(thread::Queue::Stores, *left, c.guard());
  if (std::optional<uint32_t> left = groupsLeft(c, c.translation.copyScoreboards)) {
    c.branchOnGuard();
    c.create<NVVM::CpAsyncWaitGroupOp>(*left);
  }
}

/// A fence that runs although its guard fails does no harm.
static void memoryBarrier(Context &c) {
  thread::Order order =
      c.takeOneOf({"SC", "ALL"}) == 0U ? thread::Order::Sequential : thread::Order::AcquireRelease;
  constexpr std::array scopes = {Scope::Block, Scope::Device, Scope::Device, Scope::System,
                                 Scope::System};
  c.create<thread::FenceOp>(order,
                            scopes[c.takeOneOf({"CTA", "SM", "GPU", "SYS", "VC"}).value_or(3)]);
}

/// Emptying the L1 cache is how a thread acquires. Prefetches change no result.
static void controlCache(Context &c) {
  c.take("E");
  if (c.take("LDCU"))
    c.takeAll({"C", "IV", "DEEP"});
  else if (c.take("IVALL"))
    c.create<thread::FenceOp>(thread::Order::Acquire, Scope::System);
  else
    c.takeAll({"PF1", "PF2", "PML2", "DML2"});
}

static void querySpace(Context &c) {
  c.take("E");
  constexpr std::array spaces = {Space::Global, Space::Local, Space::Shared, Space::Shared};
  Value inside = c.create<thread::InSpaceOp>(spaces[c.takeOneOf({"G", "L", "S", "D"}).value_or(0)],
                                             c.address("address", Space::Generic));
  c.write("pu", inside);
}

void meaning::addMemoryMeanings(Meanings &meanings) {
  meanings["LDG"] = loadFrom<Space::Global>;
  meanings["LDS"] = loadFrom<Space::Shared>;
  meanings["LDL"] = loadFrom<Space::Local>;
  meanings["LD"] = loadFrom<Space::Generic>;
  meanings["STG"] = storeTo<Space::Global>;
  meanings["STS"] = storeTo<Space::Shared>;
  meanings["STL"] = storeTo<Space::Local>;
  meanings["ST"] = storeTo<Space::Generic>;
  meanings["LDC"] = meanings["LDCU"] = loadConstant;
  meanings["LDGSTS"] = copyToShared;
  meanings["LDGDEPBAR"] = [](Context &c) {
    c.branchOnGuard();
    c.create<NVVM::CpAsyncCommitGroupOp>();
  };
  meanings["DEPBAR"] = waitForScoreboard;
  meanings["MEMBAR"] = memoryBarrier;
  meanings["CCTL"] = meanings["CCTLL"] = controlCache;
  meanings["QSPC"] = querySpace;
  // These only make a fault show earlier.
  meanings["ERRBAR"] = meanings["CGAERRBAR"] = [](Context &) {};
}
