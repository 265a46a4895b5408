// Special registers, and what the lanes of a warp do together.

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "passes/meaning/Context.h"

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
  auto reader = readers.lookup(name);
  if (!reader)
    c.decline("the register " + name);
  c.write("d", reader(c));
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
  c.write("d", {c.create<thread::ShuffleOp>(c.integer("a"), c.select(inRange, source, lane))});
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

static void loadMatrices(Context &c) {
  c.take("16");
  std::optional<unsigned> layout = c.takeOneOf({"M88", "MT88"});
  if (!layout)
    c.decline("this layout");
  unsigned count = c.take("4") ? 4 : c.take("2") ? 2 : 1;
  c.write("d",
          c.create<thread::LoadMatrixOp>(SmallVector<Type>(count, c.getI32Type()),
                                         c.address("address", thread::Space::Shared), *layout == 1)
              .getValues());
}

static void matrixProduct(Context &c) {
  if (!c.take("16816") || !c.take("F32") || !c.isZero("up") ||
      (c.has("up") && c.operand("up").invert))
    c.decline("anything but 16x8x16 into fp32");
  Type element = c.take("BF16") ? c.getBF16Type() : c.getF16Type();
  SmallVector<Value> registers(c.words("a", 4));
  registers.append(c.words("b", 2));
  registers.append(c.words("c", 4));
  c.write("d", c.create<thread::MmaOp>(SmallVector<Type>(4, c.getI32Type()), element, registers)
                   .getResults());
}

void meaning::addWarpMeanings(Meanings &meanings) {
  meanings["S2R"] = meanings["S2UR"] = meanings["CS2R"] = specialRegister;
  meanings["R2UR"] = [](Context &c) {
    // Where the guard fails, the lanes may hold anything.
    c.write("d", {c.create<thread::UniformOp>(c.select(c.guard(), c.integer("a"), c.constant(0)))});
  };
  meanings["SHFL"] = shuffle;
  meanings["VOTE"] = meanings["VOTEU"] = vote;
  meanings["LDSM"] = loadMatrices;
  meanings["HMMA"] = matrixProduct;
  // These decide when threads run, not what they compute.
  for (StringRef name : {"NOP", "BSSY", "BSYNC", "YIELD", "WARPSYNC"})
    meanings[name] = [](Context &c) { c.take("ALL"); };
}
