// Single-precision arithmetic and conversions.

#include "passes/meaning/Context.h"

using namespace mlir;
using namespace resass;
using namespace resass::meaning;

template <typename Op>
static void floatBinary(Context &c) {
  c.write("d", {c.create<Op>(c.real("a"), c.real("b"), c.take("FTZ"))});
}

static void floatExtremum(Context &c) {
  bool ftz = c.take("FTZ");
  Value a = c.real("a"), b = c.real("b");
  c.write("d",
          c.createOrFold<arith::SelectOp>(c.predicate("pp"), c.create<thread::MinOp>(a, b, ftz),
                                          c.create<thread::MaxOp>(a, b, ftz)));
}

static void compareFloats(Context &c) {
  // In the order of thread::Comparison.
  std::optional<unsigned> relation =
      c.takeOneOf({"F", "LT", "EQ", "LE", "GT", "NE", "GE", "NUM", "NAN", "LTU", "EQU", "LEU",
                   "GTU", "NEU", "GEU", "T"});
  writeComparison(c,
                  c.create<thread::CompareOp>(static_cast<thread::Comparison>(relation.value_or(0)),
                                              c.real("a"), c.real("b"), c.take("FTZ")));
}

static void specialFunction(Context &c) {
  // In the order of thread::Function.
  std::optional<unsigned> function = c.takeOneOf({"EX2", "LG2", "RCP", "RSQ", "SQRT", "TANH"});
  if (!function)
    c.decline("this function");
  c.write("d", {c.create<thread::ApproxOp>(static_cast<thread::Function>(*function), c.real("b"))});
}

/// `names` are those of the directed modes, in the order of thread::Rounding.
static thread::Rounding takeRounding(Context &c, ArrayRef<StringRef> names) {
  std::optional<unsigned> directed = c.takeOneOf(names);
  return static_cast<thread::Rounding>(directed ? *directed + 1 : 0);
}

static void integerToFloat(Context &c) {
  c.takeAll({"F32", "S32"});
  c.write("d", {c.create<thread::IntToFloatOp>(takeRounding(c, {"RM", "RP", "RZ"}),
                                               c.words("b", 1).front(), !c.take("U32"))});
}

static void floatToInteger(Context &c) {
  if (!c.take("NTZ"))
    c.decline("a NaN that doesn't give zero");
  c.write("d", {c.create<thread::FloatToIntOp>(takeRounding(c, {"FLOOR", "CEIL", "TRUNC"}),
                                               c.real("b"), !c.take("U32"), c.take("FTZ"))});
}

static void narrowAndPack(Context &c) {
  Type type = c.take("BF16") ? c.getBF16Type() : c.getF16Type();
  c.takeAll({"F16", "F32"});
  if (!c.take("PACK_AB"))
    c.decline("this packing");
  auto narrow = [&](StringRef slot) -> Value {
    return c.create<arith::BitcastOp>(c.getI16Type(),
                                      c.create<arith::TruncFOp>(type, c.real(slot)));
  };
  c.write("d", c.pack(narrow("b"), narrow("a")));
}

/// Compilers load a constant through the half-precision pipe as -0 * 0 + constant.
static void halfConstant(Context &c) {
  c.take("MMA");
  const isa::Operand &addend = c.operand("c");
  auto isNumber = [](uint32_t half) { return (half & 0x7fff) <= 0x7c00; };
  if (!c.isZero("a") || !c.operand("a").negate || !c.isZero("b") || c.operand("b").negate ||
      addend.kind != isa::OperandKind::Float || addend.format != isa::FloatFormat::F16x2 ||
      !isNumber(addend.value) || !isNumber(addend.value >> 16))
    c.decline("operands other than constants");
  c.write("d", c.constant(addend.value));
}

void meaning::addFloatMeanings(Meanings &meanings) {
  meanings["FADD"] = floatBinary<thread::AddOp>;
  meanings["FMUL"] = floatBinary<thread::MulOp>;
  meanings["FFMA"] = [](Context &c) {
    c.write("d", {c.create<thread::FmaOp>(c.real("a"), c.real("b"), c.real("c"), c.take("FTZ"))});
  };
  meanings["FMNMX"] = floatExtremum;
  meanings["FSEL"] = [](Context &c) {
    c.write("d", c.select(c.predicate("pp"), c.real("a"), c.real("b")));
  };
  meanings["FSETP"] = compareFloats;
  meanings["MUFU"] = specialFunction;
  meanings["I2F"] = meanings["I2FP"] = integerToFloat;
  meanings["F2I"] = floatToInteger;
  meanings["F2FP"] = narrowAndPack;
  meanings["HFMA2"] = halfConstant;
}
