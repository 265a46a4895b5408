// Single- and double-precision arithmetic, and the minima and maxima of all floats.

#include "mlir/Dialect/Math/IR/Math.h"
#include "passes/meaning/Context.h"

#include <cmath>

using namespace mlir;
using namespace resass;
using namespace resass::meaning;

/// The instructions on doubles begin with a D.
static Value floatOperand(Context &c, StringRef slot) {
  return c.real(slot, c.instruction.mnemonic->name[0] == 'D' ? c.getF64Type() : c.getF32Type());
}

template <typename Op, typename... Operands>
static void writeRounded(Context &c, Operands... operands) {
  bool ftz = c.take("FTZ");
  thread::Clamp clamp = c.take("SAT") ? thread::Clamp::Saturate : thread::Clamp::None;
  c.write("d", {c.create<Op>(operands..., ftz, c.takeRounding(), clamp)});
}

static void floatSum(Context &c) {
  Value a = floatOperand(c, "a"), b = floatOperand(c, "b");
  writeRounded<thread::AddOp>(c, a, b);
}

/// A scaled product is rounded once. So the scale goes to the factor that can take it exactly, or
/// where neither can, the product is far out of range anyway.
static void floatProduct(Context &c) {
  Value a = floatOperand(c, "a"), b = floatOperand(c, "b");
  if (std::optional<unsigned> scale = c.takeOneOf({"D8", "D4", "D2", "", "M2", "M4", "M8"})) {
    int exponent = static_cast<int>(*scale) - 3;
    if (exponent < 0 && (c.instruction.has("RM") || c.instruction.has("RP")))
      c.decline("a divisor and this rounding");
    Value sizeA = c.create<math::AbsFOp>(a), sizeB = c.create<math::AbsFOp>(b);
    Value scalesA = c.create<thread::CompareOp>(
        exponent < 0 ? thread::Comparison::Gt : thread::Comparison::Lt, sizeA, sizeB, false);
    Value scaled = c.select(scalesA, a, b);
    b = c.select(scalesA, b, a);
    Value factor = c.create<arith::ConstantOp>(c.getF32FloatAttr(std::ldexp(1.0F, exponent)));
    a = c.create<thread::MulOp>(scaled, factor, c.instruction.has("FTZ"), thread::Rounding::Zero);
  }
  writeRounded<thread::MulOp>(c, a, b);
}

/// Compilers also use it for bits that are no numbers.
static void selectFloat(Context &c) {
  auto hasSigns = [&](StringRef slot) {
    return c.operand(slot).negate || c.operand(slot).absolute;
  };
  bool isPlain = c.translation.wholeValues && !hasSigns("a") && !hasSigns("b");
  auto read = [&](StringRef slot) { return isPlain ? c.integer(slot) : c.real(slot); };
  Value a = read("a"), b = read("b");
  c.write("d", c.select(c.predicate("pp"), a, b));
}

static void floatFused(Context &c) {
  Value a = floatOperand(c, "a"), b = floatOperand(c, "b"), addend = floatOperand(c, "c");
  writeRounded<thread::FmaOp>(c, a, b, addend);
}

/// The first `narrow` sources have 16 bits, and are exact as singles.
template <typename Op, unsigned narrow, typename... Slots>
static void writeMixed(Context &c, Slots... slots) {
  bool isBfloat = c.take("BF16");
  unsigned index = 0;
  auto read = [&](StringRef slot) -> Value {
    if (index++ >= narrow)
      return c.real(slot);
    return c.create<arith::ExtFOp>(c.getF32Type(),
                                   c.real(slot, isBfloat ? Type(c.getBF16Type()) : c.getF16Type()));
  };
  std::apply([&](auto... values) { writeRounded<Op>(c, values...); }, std::array{read(slots)...});
}

/// Two operations at once, on pairs of registers.
template <typename Op, typename... Slots>
static void writeTwice(Context &c, Slots... slots) {
  bool ftz = c.take("FTZ");
  thread::Rounding rounding = c.takeRounding();
  c.write("d", llvm::map_to_vector(llvm::seq(2U), [&](unsigned half) -> Value {
            return c.create<Op>(c.single(slots, half)..., ftz, rounding);
          }));
}

/// Of singles or of pairs, two or three. With .XORSIGN the result has the product's sign, for which
/// an operand's absolute value doesn't count.
static void floatExtremum(Context &c) {
  bool ftz = c.take("FTZ"), nan = c.take("NAN"),
       isSingle = StringRef(c.instruction.mnemonic->name).contains("FMNMX");
  Type half = c.take("BF16_V2") ? Type(c.getBF16Type()) : c.getF16Type();
  auto read = [&](StringRef slot) { return isSingle ? c.real(slot) : c.pair(slot, half); };
  auto pick = [&](Value a, Value b) {
    return c.createOrFold<arith::SelectOp>(c.predicate("pp"),
                                           c.create<thread::MinOp>(a, b, ftz, nan),
                                           c.create<thread::MaxOp>(a, b, ftz, nan));
  };
  Value a = read("a"), b = read("b"), result = pick(a, b);
  if (c.has("c"))
    return c.write("d", pick(result, read("c")));
  if (c.take("XORSIGN")) {
    if (c.operand("a").negate || c.operand("b").negate)
      c.decline("a sign on an operand");
    auto bitsOf = [&](Value number) {
      auto absolute = number.getDefiningOp<math::AbsFOp>();
      return c.bitsOf(absolute ? absolute.getOperand() : number);
    };
    Value bits = bitsOf(a), signs = c.both(c.create<arith::XOrIOp>(bits, bitsOf(b)),
                                           c.constant(isSingle ? 0x80000000 : 0x80008000));
    result = c.reinterpret(c.either(c.bitsOf(c.create<math::AbsFOp>(result)), signs), a.getType());
    // This takes the sign off a NaN again.
    result = c.create<thread::MinOp>(result, result, false, true);
  }
  c.write("d", result);
}

thread::Comparison meaning::takeComparison(Context &c) {
  // In the order of thread::Comparison.
  return static_cast<thread::Comparison>(
      c.takeOneOf({"F", "LT", "EQ", "LE", "GT", "NE", "GE", "NUM", "NAN", "LTU", "EQU", "LEU",
                   "GTU", "NEU", "GEU", "T"})
          .value_or(0));
}

static Value compareFloats(Context &c) {
  Value a = floatOperand(c, "a"), b = floatOperand(c, "b");
  return c.create<thread::CompareOp>(takeComparison(c), a, b, c.take("FTZ"));
}

/// With .MIN or .MAX, `pu` says that a is the one to choose, and `pv` that both are NaNs.
static void compareDoubles(Context &c) {
  using enum thread::Comparison;
  std::optional<unsigned> extremum = c.takeOneOf({"MIN", "MAX"});
  if (!extremum)
    return writeComparison(c, compareFloats(c));
  Value a = floatOperand(c, "a"), b = floatOperand(c, "b");
  auto test = [&](thread::Comparison how, Value x, Value y) -> Value {
    return c.create<thread::CompareOp>(how, x, y, false);
  };
  // Equal numbers differ only as zeros, where the sign decides. Otherwise a is the lesser.
  Value tie = c.both(test(Eq, a, b),
                     c.compare(*extremum ? arith::CmpIPredicate::sgt : arith::CmpIPredicate::sle,
                               c.upperWord(c.bitsOf(a)), c.upperWord(c.bitsOf(b))));
  Value onlyA = c.both(test(Num, a, a), test(Nan, b, b));
  std::optional<unsigned> combiner = c.takeOneOf({"AND", "OR", "XOR"});
  c.write("pu", combineWithPredicate(
                    c, combiner, c.either(c.either(test(*extremum ? Gt : Lt, a, b), tie), onlyA)));
  c.write("pv", c.both(test(Nan, a, a), test(Nan, b, b)));
}

static void specialFunction(Context &c) {
  if (std::optional<unsigned> root = c.takeOneOf({"RCP64H", "RSQ64H"})) {
    Value wide = c.reinterpret(c.pack(c.constant(0), c.bitsOf(c.real("b"))), c.getF64Type());
    Value result =
        c.create<thread::ApproxOp>(*root ? thread::Function::Rsqrt : thread::Function::Rcp, wide);
    return c.write("d", c.upperWord(c.bitsOf(result)));
  }
  // In the order of thread::Function.
  std::optional<unsigned> function =
      c.takeOneOf({"EX2", "LG2", "RCP", "RSQ", "SQRT", "TANH", "SIN", "COS"});
  if (!function)
    c.decline("this function");
  Type type = c.take("F16") ? c.getF16Type() : c.take("BF16") ? c.getBF16Type() : c.getF32Type();
  c.write("d", {c.create<thread::ApproxOp>(static_cast<thread::Function>(*function),
                                           c.real("b", type))});
}

void meaning::addFloatMeanings(Meanings &meanings) {
  meanings["FADD"] = meanings["DADD"] = floatSum;
  meanings["FMUL"] = meanings["DMUL"] = floatProduct;
  meanings["FFMA"] = meanings["DFMA"] = floatFused;
  meanings["FHADD"] = [](Context &c) { writeMixed<thread::AddOp, 1>(c, "a", "b"); };
  meanings["FHFMA"] = [](Context &c) { writeMixed<thread::FmaOp, 2>(c, "a", "b", "c"); };
  meanings["FADD2"] = [](Context &c) { writeTwice<thread::AddOp>(c, "a", "b"); };
  meanings["FMUL2"] = [](Context &c) { writeTwice<thread::MulOp>(c, "a", "b"); };
  meanings["FFMA2"] = [](Context &c) { writeTwice<thread::FmaOp>(c, "a", "b", "c"); };
  meanings["FMNMX"] = meanings["FMNMX3"] = meanings["HMNMX2"] = meanings["VHMNMX"] = floatExtremum;
  meanings["FSEL"] = selectFloat;
  meanings["FSETP"] = [](Context &c) { writeComparison(c, compareFloats(c)); };
  meanings["DSETP"] = compareDoubles;
  meanings["FSET"] = [](Context &c) {
    c.take("BF");
    Value outcome = combineWithPredicate(c, c.takeOneOf({"AND", "OR", "XOR"}), compareFloats(c));
    c.write("d", c.select(outcome, c.constant(0x3f800000), c.constant(0)));
  };
  meanings["FCHK"] = [](Context &c) {
    c.write("pu", {c.create<thread::DivisionCheckOp>(c.real("a"), c.real("b"))});
  };
  meanings["MUFU"] = specialFunction;
}
