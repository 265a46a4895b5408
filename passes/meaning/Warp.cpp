// Special registers, and what the lanes of a warp do together.

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "passes/meaning/Context.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace resass;
using namespace resass::meaning;

template <typename Op>
static Value readRegister(Context &c) {
  return c.create<Op>(c.getI32Type());
}

static void specialRegister(Context &c) {
  static const llvm::StringMap<Value (*)(Context &)> readers = {
      {"SR_TID.X", readRegister<NVVM::ThreadIdXOp>},
      {"SR_TID.Y", readRegister<NVVM::ThreadIdYOp>},
      {"SR_TID.Z", readRegister<NVVM::ThreadIdZOp>},
      {"SR_CTAID.X", readRegister<NVVM::BlockIdXOp>},
      {"SR_CTAID.Y", readRegister<NVVM::BlockIdYOp>},
      {"SR_CTAID.Z", readRegister<NVVM::BlockIdZOp>},
      {"SR_LANEID", readRegister<NVVM::LaneIdOp>},
      {"SR_CgaCtaId", readRegister<NVVM::ClusterId>}};
  StringRef name = c.operand("sr").name;
  if (name == "SRZ") {
    c.take("32");
    return c.write("d", SmallVector<Value>(c.operand("d").reg.count, c.constant(0)));
  }
  bool isPair = c.operand("d").reg.count == 2;
  c.take("32");
  if (auto reader = readers.lookup(name); reader && !isPair)
    return c.write("d", reader(c));
  // The least address of the stack. Debug builds trap below it.
  if (name == "SR_LMEMHIOFF" && !isPair)
    return c.write("d", c.constant(0));
  // PTX can't read it, and ptxas uses it only to find the driver's words. See Constants.cpp.
  if (name == "SR_CgaSize" && !isPair)
    return c.write("d", c.constant(0));
  if (name == "SR_SWINHI" && !isPair)
    return c.write("d", c.upperWord(c.create<thread::WindowOp>(thread::Space::Shared)));
  StringRef special = llvm::StringSwitch<StringRef>(name)
                          .Case("SR_CLOCKLO", isPair ? "clock64" : "clock")
                          .Case("SR_GLOBALTIMERLO", isPair ? "globaltimer" : "globaltimer_lo")
                          .Case("SR_CLOCKHI", "clock_hi")
                          .Case("SR_GLOBALTIMERHI", "globaltimer_hi")
                          .Case("SR_EQMASK", "lanemask_eq")
                          .Case("SR_LTMASK", "lanemask_lt")
                          .Case("SR_LEMASK", "lanemask_le")
                          .Case("SR_GTMASK", "lanemask_gt")
                          .Case("SR_GEMASK", "lanemask_ge")
                          .Case("SR_VIRTUALSMID", "smid")
                          .Default("");
  if (special.empty() || (isPair && special != "clock64" && special != "globaltimer"))
    c.decline("the register " + name);
  c.write("d", {c.create<thread::SpecialOp>(c.getIntegerType(isPair ? 64 : 32), special)});
}

/// Operand c holds the last lane of a segment, and above bit 8 the lane bits that segments fix.
static void shuffle(Context &c) {
  using enum arith::CmpIPredicate;
  enum Mode : uint8_t { Index, Up, Down, Butterfly };
  unsigned mode = c.takeOneOf({"IDX", "UP", "DOWN", "BFLY"}).value_or(Index);
  Value laneBits = c.constant(31), lane = readRegister<NVVM::LaneIdOp>(c);
  Value amount = c.both(c.integer("b"), laneBits), limits = c.integer("c");
  Value fixed = c.both(c.shiftRight(limits, 8), laneBits), first = c.both(lane, fixed);
  Value last = c.either(first, c.both(c.both(limits, laneBits), c.invert(fixed)));
  Value source = mode == Index  ? c.either(first, c.both(amount, c.invert(fixed)))
                 : mode == Up   ? c.create<arith::SubIOp>(lane, amount)
                 : mode == Down ? c.add(lane, amount)
                                : c.create<arith::XOrIOp>(lane, amount);
  Value inRange = c.compare(mode == Up ? sge : sle, source, last);
  Value value = c.integer("a");
  c.write("d", {c.create<thread::ShuffleOp>(value, c.select(inRange, source, lane),
                                            ValueRange{amount, limits},
                                            static_cast<thread::ShuffleMode>(mode))});
  c.write("pu", inRange);
}

static void vote(Context &c) {
  std::optional<unsigned> mode = c.takeOneOf({"ALL", "ANY", "EQ"});
  Value condition = c.predicate("pp");
  auto ballot = [&](Value bit) -> Value {
    return c.create<thread::BallotOp>(c.both(c.guard(), bit));
  };
  auto none = [&](Value bit) {
    return c.compare(arith::CmpIPredicate::eq, ballot(bit), c.constant(0));
  };
  Value all = none(c.invert(condition));
  c.write("d", ballot(condition));
  c.write("pu", mode == 0U   ? all
                : mode == 1U ? c.invert(none(condition))
                             : c.either(all, none(condition)));
}

static Value activeLanes(Context &c) { return c.create<thread::BallotOp>(c.constant(1, 1)); }

static void matchLanes(Context &c) {
  c.branchOnGuard();
  Value same = c.create<thread::MatchOp>(c.integer("a", c.take("U64") ? 64 : 32));
  if (c.takeOneOf({"ALL", "ANY"}) == 1U)
    return c.write("d", same);
  Value all = c.compare(arith::CmpIPredicate::eq, same, activeLanes(c));
  c.write("d", c.select(all, same, c.constant(0)));
  c.write("pu", all);
}

static void reduceLanes(Context &c) {
  using enum thread::Update;
  constexpr std::array updates = {Or, Xor, Add, Min, Max, And};
  thread::Update update = updates[c.takeOneOf({"OR", "XOR", "SUM", "MIN", "MAX"}).value_or(5)];
  bool isSigned = c.take("S32");
  if (!c.op.getGuard())
    return c.write("d", {c.create<thread::ReduceOp>(update, c.integer("a"), isSigned)});
  // The lanes whose guard fails add nothing, but the uniform result is theirs too.
  uint32_t neutral = update == And || update == Min ? UINT32_MAX : 0;
  if (isSigned && (update == Min || update == Max))
    neutral ^= 1U << 31;
  Value lanes = c.create<thread::BallotOp>(c.guard());
  Value result = c.create<thread::ReduceOp>(
      update, c.select(c.guard(), c.integer("a"), c.constant(neutral)), isSigned);
  c.writeWhere(c.compare(arith::CmpIPredicate::ne, lanes, c.constant(0)), "d", result);
}

/// Compilers copy a value that they know to be the same wherever the guard holds. Around the
/// asynchronous units they copy it from one elected lane, for the whole warp.
static void moveToUniform(Context &c) {
  using enum arith::CmpIPredicate;
  Value value = c.integer("a");
  c.takeAll({"FILL", "BROADCAST"});
  if (c.isZero("pu") && !(c.op.getGuard() && c.translation.electsLanes))
    return c.write("d", {c.create<thread::UniformOp>(c.select(c.guard(), value, c.constant(0)))});
  Value lanes = c.create<thread::BallotOp>(c.guard());
  Value first = c.both(c.create<math::CountLeadingZerosOp>(c.create<thread::ReverseOp>(lanes)),
                       c.constant(31));
  Value common = c.create<thread::ShuffleOp>(value, first, ValueRange());
  c.writeWhere(c.compare(ne, lanes, c.constant(0)), "d", common);
  Value differs = c.compare(ne, value, common);
  if (c.take("OR") && c.isUsed("pu")) {
    if (!c.op.getGuard())
      c.decline("no guard");
    differs = c.either(differs, c.lookUp(c.op.getOldValues(c.op.getSlot("pu")).front()));
  }
  c.write("pu", differs);
}

void meaning::addWarpMeanings(Meanings &meanings) {
  meanings["S2R"] = meanings["S2UR"] = meanings["CS2R"] = meanings["CS2UR"] = specialRegister;
  meanings["R2UR"] = moveToUniform;
  meanings["SHFL"] = shuffle;
  meanings["VOTE"] = meanings["VOTEU"] = vote;
  meanings["MATCH"] = matchLanes;
  meanings["REDUX"] = meanings["CREDUX"] = reduceLanes;
  // Only return addresses are computed from it, and a `func.return` needs none.
  meanings["LEPC"] = [](Context &c) {
    c.write("d", {c.create<thread::UndefinedOp>(c.getI64Type())});
  };
}
