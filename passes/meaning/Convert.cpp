// Conversions between number formats.

#include "passes/meaning/Context.h"

using namespace mlir;
using namespace resass;
using namespace resass::meaning;

/// The next format that the modifiers name. tf32 is i32, as in `thread.convert`.
static Type takeFloatType(Context &c, Type otherwise) {
  std::optional<unsigned> index =
      c.takeNextOf({"F16", "BF16", "F32", "F64", "TF32", "E4M3", "E5M2"});
  if (!index)
    return otherwise;
  return std::array<Type, 7>{c.getF16Type(),
                             c.getBF16Type(),
                             c.getF32Type(),
                             c.getF64Type(),
                             c.getI32Type(),
                             c.getType<Float8E4M3FNType>(),
                             c.getType<Float8E5M2Type>()}[*index];
}

namespace {
struct IntegerFormat {
  unsigned width;
  bool isSigned;
};
} // namespace

static IntegerFormat takeIntegerFormat(Context &c) {
  unsigned index =
      c.takeNextOf({"U2", "S2", "U4", "S4", "U8", "S8", "U16", "S16", "U32", "S32", "U64", "S64"})
          .value_or(9);
  return {2U << index / 2, index % 2 == 1};
}

static thread::Rounding takeIntegerRounding(Context &c) {
  return c.takeRounding({"FLOOR", "CEIL", "TRUNC"});
}

static Value isNan(Context &c, Value number) {
  return c.create<thread::CompareOp>(thread::Comparison::Nan, number, number, false);
}

static void floatToFloat(Context &c) {
  Type to = takeFloatType(c, {}), from = takeFloatType(c, {});
  bool ftz = c.take("FTZ");
  Value number = c.real("b", from);
  // A double shows a NaN's sign, which the operand's sign and absolute value leave alone.
  if (to.isF64() && (c.operand("b").negate || c.operand("b").absolute))
    number = c.select(isNan(c, number),
                      c.reinterpret(c.part("b", from.getIntOrFloatBitWidth()), from), number);
  c.write("d", {c.create<thread::ConvertOp>(to, number, ftz, c.takeRounding())});
}

static void roundToIntegral(Context &c) {
  Value number = c.real("b", takeFloatType(c, c.getF32Type()));
  c.write("d", {c.create<thread::RoundOp>(takeIntegerRounding(c), number, c.take("FTZ"))});
}

static void integerToFloat(Context &c) {
  Type type = takeFloatType(c, c.getF32Type());
  IntegerFormat from = takeIntegerFormat(c);
  // Of 64 bits, an immediate is the upper word.
  Value integer = from.width == 64 && c.immediate("b") ? c.pack(c.constant(0), c.integer("b"))
                                                       : c.part("b", from.width);
  c.write("d", {c.create<thread::IntToFloatOp>(type, c.takeRounding(), integer, from.isSigned)});
}

/// A NaN gives 0 with .NTZ, and otherwise just the top bit, which is not extended.
static void floatToInteger(Context &c) {
  IntegerFormat to = takeIntegerFormat(c);
  Value number = c.real("b", takeFloatType(c, c.getF32Type()));
  Value result = c.create<thread::FloatToIntOp>(c.getIntegerType(to.width), takeIntegerRounding(c),
                                                number, to.isSigned, c.take("FTZ"));
  bool givesZero = c.take("NTZ");
  unsigned width = std::max(to.width, 32U);
  result = c.resize(result, width, to.isSigned);
  if (givesZero == (to.width == 64 || number.getType().isF64()) || (!givesZero && to.width < 32))
    result = c.select(isNan(c, number), c.shiftLeft(c.constant(!givesZero, width), to.width - 1),
                      result);
  c.write("d", result);
}

static Value saturateInteger(Context &c, Value value, IntegerFormat to, bool relu = false) {
  int64_t most = (int64_t{1} << (to.width - to.isSigned)) - 1;
  return c.create<arith::MaxSIOp>(c.create<arith::MinSIOp>(value, c.constant(most)),
                                  c.constant(to.isSigned && !relu ? -most - 1 : 0));
}

/// Writes `rest`, `a` and `b` side by side, with `b` lowest.
static void writeFields(Context &c, Value rest, Value a, Value b, unsigned width) {
  Value mask = c.constant((1 << width) - 1);
  c.write("d", c.either(c.either(c.shiftLeft(rest, 2 * width), c.shiftLeft(c.both(a, mask), width)),
                        c.both(b, mask)));
}

static void packIntegers(Context &c) {
  IntegerFormat to = takeIntegerFormat(c);
  c.take("S32");
  bool relu = c.take("SATRELU");
  if (!c.take("SAT") && !relu)
    c.decline("no saturation");
  Value a = saturateInteger(c, c.integer("a"), to, relu);
  Value b = saturateInteger(c, c.integer("b"), to, relu);
  writeFields(c, to.width < 8 ? c.rawWords("c", 1).front() : c.resize(c.part("c", 16), 32), a, b,
              to.width);
}

static void packFloatsAsBytes(Context &c) {
  IntegerFormat to = takeIntegerFormat(c);
  c.take("F32");
  if (!c.take("NTZ"))
    c.decline("a NaN that doesn't give zero");
  thread::Rounding rounding = takeIntegerRounding(c);
  bool relu = c.take("RELU");
  auto narrow = [&](StringRef slot) {
    return saturateInteger(c, c.create<thread::FloatToIntOp>(rounding, c.real(slot), true, false),
                           to, relu);
  };
  Value a = narrow("a"), b = narrow("b");
  writeFields(c, c.resize(c.part("c", 16), 32), a, b, 8);
}

static void convertAndPack(Context &c) {
  enum Layout : uint8_t { Two, OneMerged, TwoMerged, PairMerged, Tf32, Unpacked };
  std::optional<unsigned> layout = c.takeOneOf(
      {"PACK_AB", "MERGE_C", "PACK_AB_MERGE_C", "UNPACK_B_MERGE_C", "PACK_B", "UNPACK_B"});
  if (!layout)
    c.decline("this packing");
  Type to = takeFloatType(c, c.getF16Type()), from = takeFloatType(c, c.getF32Type());
  thread::Rounding rounding = c.takeRounding();
  thread::Clamp clamp = c.take("RELU") ? thread::Clamp::Relu : thread::Clamp::None;
  bool finite = c.take("SATFINITE");
  auto convert = [&](Value number) {
    if (rounding == thread::Rounding::Nearest && clamp == thread::Clamp::None && !finite &&
        from.isF32() && to.getIntOrFloatBitWidth() == 16)
      return c.bitsOf(c.create<arith::TruncFOp>(to, number));
    return c.bitsOf(c.create<thread::ConvertOp>(to, number, false, rounding, clamp, finite));
  };
  auto convertTwo = [&] {
    if (from.isF32()) {
      Value high = convert(c.real("a"));
      return c.pack(convert(c.real("b")), high);
    }
    unsigned width = from.getIntOrFloatBitWidth();
    Value both = c.part("b", 2 * width);
    Value low = convert(c.reinterpret(c.resize(both, width), from));
    return c.pack(low, convert(c.reinterpret(c.resize(c.shiftRight(both, width), width), from)));
  };
  Value result = *layout == OneMerged || *layout == Tf32 ? convert(c.real("b")) : convertTwo();
  bool merges = *layout == OneMerged || *layout == TwoMerged || *layout == PairMerged;
  if (result.getType().getIntOrFloatBitWidth() != (merges ? 16 : 32))
    c.decline("this packing");
  c.write("d", merges ? c.pack(result, c.part("c", 16)) : result);
}

void meaning::addConversionMeanings(Meanings &meanings) {
  meanings["F2F"] = floatToFloat;
  meanings["FRND"] = roundToIntegral;
  meanings["I2F"] = meanings["I2FP"] = integerToFloat;
  meanings["F2I"] = floatToInteger;
  meanings["I2I"] = [](Context &c) {
    IntegerFormat to = takeIntegerFormat(c);
    c.takeAll({"S32", "SAT"});
    c.write("d", saturateInteger(c, c.integer("b"), to));
  };
  meanings["I2IP"] = packIntegers;
  meanings["F2IP"] = packFloatsAsBytes;
  meanings["F2FP"] = convertAndPack;
}
