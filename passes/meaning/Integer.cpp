// Integer arithmetic and shifts.

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "passes/meaning/Context.h"

using namespace mlir;
using namespace resass;
using namespace resass::meaning;

/// An addend as the carry chain sees it: negation is inversion plus one, in 33 bits.
static Value wideAddend(Context &c, const Addend &addend) {
  if (!addend.negate)
    return c.resize(c.apply(addend), 64);
  return c.add(c.resize(c.invert(c.shiftLeft(addend.word, addend.shift)), 64), c.constant(1, 64));
}

static Value carryOf(Context &c, Value wideSum) { return c.resize(c.shiftRight(wideSum, 32), 1); }

/// With .X, the predicate in `slot` as a number.
static Value carryIn(Context &c, bool extended, StringRef slot, unsigned width = 32) {
  return extended ? c.resize(c.predicate(slot, false), width) : c.constant(0, width);
}

/// A sum of three words and its two carries, in the ops from which ptxas makes a chain again.
static std::tuple<Value, Value, Value> addInChain(Context &c, ArrayRef<Addend> addends, Value first,
                                                  Value second) {
  // Only the number of carries counts.
  if (auto once = first.getDefiningOp<arith::OrIOp>())
    if (auto twice = second.getDefiningOp<arith::AndIOp>();
        twice && once->getOperands() == twice->getOperands())
      first = once.getLhs(), second = once.getRhs();
  auto word = [&](unsigned i) {
    return addends[i].negate ? c.invert(addends[i].word) : c.apply(addends[i]);
  };
  Value a = word(0), b = word(1), third = word(2);
  if (matchPattern(a, m_Zero()) || matchPattern(b, m_Zero()))
    std::swap(matchPattern(a, m_Zero()) ? a : b, third);
  auto partial = c.create<thread::AddCarryOp>(a, b, first);
  if (matchPattern(third, m_Zero()) && matchPattern(second, m_Zero()))
    return {partial.getSum(), partial.getCarry(), second};
  auto whole = c.create<thread::AddCarryOp>(partial.getSum(), third, second);
  return {whole.getSum(), partial.getCarry(), whole.getCarry()};
}

/// The two carry predicates say that the sum reached 2^32 and 2^33.
static void addThree(Context &c) {
  if (c.take("64"))
    return c.write("d", c.add(c.add(c.integer("a", 64), c.integer("b", 64)), c.integer("c", 64)));
  bool extended = c.take("X");
  SmallVector<Addend, 3> addends = {c.addend("a"), c.addend("b"), c.addend("c")};
  bool carries = c.isUsed("pu") || c.isUsed("pv");
  int64_t negations = llvm::count_if(addends, [](const Addend &it) { return it.negate; });
  Value sum = extended && !carries ? continueSum(c, addends) : Value(), first, second;
  if (!sum && extended && !negations && c.translation.wholeValues)
    std::tie(sum, first, second) =
        addInChain(c, addends, c.predicate("pp", false), c.predicate("pq", false));
  if (!sum) {
    sum = c.add(c.add(c.integer("a"), c.integer("b")), c.integer("c"));
    if (extended)
      sum = c.add(c.add(sum, carryIn(c, true, "pp")), carryIn(c, true, "pq"));
  }
  c.write("d", sum);
  if (!carries)
    return;
  if (c.translation.wholeValues && !extended && negations < 2)
    std::tie(std::ignore, first, second) =
        addInChain(c, addends, c.constant(negations, 1), c.constant(0, 1));
  if (!first) {
    Value partial = c.add(c.add(wideAddend(c, addends[0]), wideAddend(c, addends[1])),
                          carryIn(c, extended, "pp", 64));
    first = carryOf(c, partial), second = c.constant(0, 1);
    if (extended || !c.isZero("c") || c.operand("c").negate)
      second =
          carryOf(c, c.add(c.add(c.resize(c.resize(partial, 32), 64), wideAddend(c, addends[2])),
                           carryIn(c, extended, "pq", 64)));
  }
  Value once = c.either(first, second), twice = c.both(first, second);
  c.write("pu", once);
  c.write("pv", twice);
  if (!extended)
    noteLowSum(c, addends, sum, once, twice);
}

/// In 32 or 64 bits, with a carry in and out.
static void addTwo(Context &c) {
  using enum arith::CmpIPredicate;
  unsigned width = c.take("64") ? 64 : 32;
  bool extended = c.take("X");
  Value a = c.integer("a", width), b = c.integer("b", width);
  Value partial = c.add(a, b),
        sum = extended ? c.add(partial, carryIn(c, true, "pp", width)) : partial;
  c.write("d", sum);
  if (!c.isUsed("pu"))
    return;
  Value carry = c.either(c.compare(ult, partial, a), c.compare(ult, sum, partial));
  // Negation is inversion plus one, which itself carries if the addend is zero.
  for (auto [slot, addend] : {std::pair("a", a), {"b", b}})
    if (c.operand(slot).negate)
      carry = c.either(carry, c.compare(eq, addend, c.constant(0, width)));
  c.write("pu", carry);
}

static void multiplyAdd(Context &c) {
  bool isSigned = !c.take("U32"), extended = c.take("X"), wide = c.take("WIDE"),
       high = c.take("HI");
  if (!wide && !high) {
    Value product = c.createOrFold<arith::MulIOp>(c.integer("a"), c.integer("b"));
    if (Value upper = extended ? continueSum(c, {{product}, c.addend("c")}) : Value())
      return c.write("d", upper);
    if (extended && c.translation.wholeValues)
      return c.write(
          "d",
          c.create<thread::AddCarryOp>(product, c.integer("c"), c.predicate("pp", false)).getSum());
    Value sum = c.add(product, c.integer("c"));
    return c.write("d", extended ? c.add(sum, carryIn(c, true, "pp")) : sum);
  }
  auto factor = [&](StringRef slot) { return c.resize(c.words(slot, 1).front(), 64, isSigned); };
  Value addend = c.integer("c", 64);
  Value product = c.create<arith::MulIOp>(factor("a"), factor("b"));
  if (c.translation.wholeValues && (extended || c.isUsed("pu")) && !c.operand("c").negate) {
    auto chained = c.create<thread::AddCarryOp>(
        product, addend, extended ? c.predicate("pp", false) : c.constant(0, 1));
    c.write("pu", chained.getCarry());
    return c.write("d", wide ? chained.getSum() : c.upperWord(chained.getSum()));
  }
  Value sum = c.add(product, addend);
  using enum arith::CmpIPredicate;
  Value carry = c.compare(ult, sum, addend);
  // Negation is inversion plus one, which itself carries if the addend is zero.
  if (c.operand("c").negate)
    carry = c.either(carry, c.compare(eq, addend, c.constant(0, 64)));
  if (extended) {
    Value before = std::exchange(sum, c.add(sum, carryIn(c, true, "pp", 64)));
    carry = c.either(carry, c.compare(ult, sum, before));
  }
  c.write("pu", carry);
  c.write("d", wide ? sum : c.upperWord(sum));
}

/// The sign of `a` applies to the shifted word.
static void shiftAdd(Context &c) {
  bool high = c.take("HI"), extended = c.take("X"), widensSign = c.take("SX32");
  Addend shifted = c.addend("a");
  shifted.shift = c.immediate("shift").value_or(0);
  Addend word = shifted;
  if (high) {
    Value low = shifted.word;
    Value wide = widensSign ? c.resize(low, 64, true) : c.pack(low, c.words("c", 1).front());
    word.shift = 0;
    word.word = (widensSign ? extended : !c.isZero("c"))
                    ? c.upperWord(c.shiftLeft(wide, shifted.shift))
                    : c.shiftRight(low, 32 - shifted.shift, widensSign);
    if (extended && !c.isUsed("pu"))
      if (Value upper = continueSum(c, {word, c.addend("b")}, std::pair(shifted, wide)))
        return c.write("d", upper);
  }
  Value sum = c.add(c.add(c.apply(word), c.integer("b")), carryIn(c, extended, "pp"));
  c.write("d", sum);
  if (!c.isUsed("pu"))
    return;
  Value carry = carryOf(c, c.add(c.add(wideAddend(c, word), wideAddend(c, c.addend("b"))),
                                 carryIn(c, extended, "pp", 64)));
  c.write("pu", carry);
  if (!extended)
    noteLowSum(c, {word, c.addend("b")}, sum, carry);
}

static void funnelShift(Context &c) {
  bool left = c.takeOneOf({"L", "R"}) == 0U, wraps = c.take("W"), high = c.take("HI");
  std::optional<unsigned> type = c.takeOneOf({"U32", "S32", "U64", "S64"});
  if (!type)
    c.decline("no type");
  bool isSigned = *type & 1;
  unsigned limit = *type < 2 ? 32 : 64;
  Value low = c.words("a", 1).front(), upper = c.words("c", 1).front(), pair = c.pack(low, upper);
  if (std::optional<uint32_t> amount = c.immediate("b")) {
    unsigned bits = wraps ? *amount % limit : std::min(*amount, limit);
    if (left)
      return c.write("d", high ? c.upperWord(c.shiftLeft(pair, bits)) : c.shiftLeft(low, bits));
    return c.write("d", high ? c.shiftRight(upper, bits, isSigned)
                             : c.resize(c.shiftRight(pair, bits, isSigned), 32));
  }
  Value amount = c.words("b", 1).front();
  amount = wraps ? c.both(amount, c.constant(limit - 1))
                 : c.create<arith::MinUIOp>(amount, c.constant(limit));
  if (c.translation.wholeValues && limit == 32) {
    // Where the other word can't matter, leaving it out gives the back end a plain shift.
    Value bits = c.resize(amount, 64);
    if (left)
      return c.write("d", high ? c.upperWord(c.create<arith::ShLIOp>(pair, bits))
                               : c.resize(c.create<arith::ShLIOp>(c.resize(low, 64), bits), 32));
    Value source = high ? c.resize(upper, 64, isSigned) : pair;
    return c.write("d", c.resize(c.create<arith::ShRUIOp>(source, bits), 32));
  }
  SmallVector<Value, 2> steps = {c.resize(amount, 64)};
  // A shift by the whole width is poison upstream, so it is done in two.
  if (limit == 64) {
    Value once = c.resize(c.shiftRight(amount, 1), 64);
    steps = {once, c.create<arith::SubIOp>(steps.front(), once)};
  }
  Value shifted = pair;
  for (Value bits : steps)
    shifted = left       ? c.create<arith::ShLIOp>(shifted, bits).getResult()
              : isSigned ? c.create<arith::ShRSIOp>(shifted, bits).getResult()
                         : c.create<arith::ShRUIOp>(shifted, bits);
  c.write("d", high ? c.upperWord(shifted) : c.resize(shifted, 32));
}

namespace {
/// How a register is cut into integers.
struct LaneType {
  unsigned width;
  bool isSigned;
};
} // namespace

static LaneType takeLaneType(Context &c, LaneType otherwise) {
  static const llvm::StringMap<LaneType> types = {
      {"32", {32, false}},    {"U32", {32, false}},  {"S32", {32, true}},  {"16x2", {16, false}},
      {"U16x2", {16, false}}, {"S16x2", {16, true}}, {"U8x4", {8, false}}, {"S8x4", {8, true}},
      {"U64", {64, false}},   {"S64", {64, true}}};
  for (const auto &[name, type] : types)
    if (c.take(name))
      return type;
  return otherwise;
}

/// The lanes of `width` bits that fill `bits` from bit `first` on, each made from its first bit.
static Value joinLanes(Context &c, unsigned width, function_ref<Value(unsigned)> lane,
                       unsigned first = 0, unsigned bits = 32) {
  if (bits <= width)
    return lane(first);
  return c.pack(joinLanes(c, width, lane, first, bits / 2),
                joinLanes(c, width, lane, first + bits / 2, bits / 2));
}

/// The minimum if `pp` holds, else the maximum: of whole words, or of each part. With `adds`,
/// a and b stand for their sum. `pu` and `pv` say that a is the result, in the low and high half.
template <bool adds>
static void integerExtremum(Context &c) {
  LaneType type = takeLaneType(c, {32, true});
  bool isUnsigned = !type.isSigned, relu = c.take("RELU"), tells = !c.has("pq") && type.width > 8;
  unsigned width = type.width;
  if (c.has("pq") && !(c.isZero("pq") && c.operand("pq").invert))
    c.decline("a second condition");
  auto pick = [&](Value a, Value b) -> Value {
    Value least =
        isUnsigned ? c.create<arith::MinUIOp>(a, b).getResult() : c.create<arith::MinSIOp>(a, b);
    Value most =
        isUnsigned ? c.create<arith::MaxUIOp>(a, b).getResult() : c.create<arith::MaxSIOp>(a, b);
    return c.createOrFold<arith::SelectOp>(c.predicate("pp"), least, most);
  };
  auto lane = [&](unsigned first) -> Value {
    auto read = [&](StringRef slot) {
      Value word = width >= 32 ? c.integer(slot, width) : c.words(slot, 1).front();
      return c.resize(c.shiftRight(word, first), width);
    };
    Value result = adds ? c.add(read("a"), read("b")) : pick(read("a"), read("b"));
    if (c.has("c"))
      result = pick(result, read("c"));
    for (StringRef slot : {"pu", "pv"})
      if (tells && c.isUsed(slot) && !relu && (width == 32 || (slot == "pv") == (first > 0)))
        c.write(slot, c.compare(arith::CmpIPredicate::eq, result, read("a")));
    return relu && !isUnsigned ? c.create<arith::MaxSIOp>(result, c.constant(0, width)) : result;
  };
  c.write("d", joinLanes(c, width, lane));
}

/// A sign applies to each lane.
static void addLanes(Context &c) {
  LaneType type = takeLaneType(c, {32, false});
  bool saturates = c.take("ISAT");
  if (type.width == 32 && !saturates)
    return c.write("d", c.add(c.integer("a"), c.integer("b")));
  auto lane = [&](unsigned first) {
    auto read = [&](StringRef slot) {
      Addend source = c.addend(slot);
      Value part = c.shiftRight(source.word, first);
      if (saturates)
        part = c.resize(c.resize(part, type.width), 64, type.isSigned);
      return source.negate ? c.create<arith::SubIOp>(c.constant(0, saturates ? 64 : 32), part)
                           : part;
    };
    Value sum = c.add(read("a"), read("b"));
    if (int64_t most = (int64_t{1} << (type.width - type.isSigned)) - 1; saturates)
      sum = c.create<arith::MaxSIOp>(c.create<arith::MinSIOp>(sum, c.constant(most, 64)),
                                     c.constant(type.isSigned ? -most - 1 : 0, 64));
    return c.resize(sum, type.width);
  };
  c.write("d", joinLanes(c, type.width, lane));
}

static void dotProduct(Context &c) {
  bool halves = c.takeOneOf({"4A", "2A"}) == 1U, high = c.takeOneOf({"LO", "HI"}) == 1U;
  auto takeSign = [&] { return c.takeNextOf({"U8", "S8", "U16", "S16"}).value_or(0) % 2 == 1; };
  bool signedA = takeSign(), signedB = takeSign();
  c.write("d", {c.create<thread::DotOp>(c.words("a", 1).front(),
                                        c.shiftRight(c.words("b", 1).front(), high ? 16 : 0),
                                        c.integer("c"), signedA, signedB, halves)});
}

static Value distance(Context &c, Value a, Value b, bool isSigned) {
  return c.select(c.compare(isSigned ? arith::CmpIPredicate::slt : arith::CmpIPredicate::ult, a, b),
                  c.create<arith::SubIOp>(b, a), c.create<arith::SubIOp>(a, b));
}

static void distanceOfBytes(Context &c) {
  bool isSigned = !c.take("U8"), accumulates = c.take("ACC");
  Value result = accumulates ? c.integer("c") : c.constant(0);
  for (unsigned first = 0; first < 32; first += 8) {
    auto byte = [&](StringRef slot) { return c.resize(c.shiftRight(c.integer(slot), first), 8); };
    Value apart = c.resize(distance(c, byte("a"), byte("b"), isSigned), 32);
    result = c.add(result, c.shiftLeft(apart, accumulates ? 0 : first));
  }
  c.write("d", result);
}

void resass::meaning::addIntegerMeanings(Meanings &meanings) {
  meanings["IADD3"] = addThree;
  meanings["IADD"] = addTwo;
  meanings["IMAD"] = multiplyAdd;
  meanings["LEA"] = shiftAdd;
  meanings["SHF"] = funnelShift;
  meanings["VIADD"] = addLanes;
  meanings["IABS"] = [](Context &c) { c.write("d", {c.create<math::AbsIOp>(c.integer("b"))}); };
  meanings["IMNMX"] = meanings["VIMNMX"] = meanings["VIMNMX3"] = integerExtremum<false>;
  meanings["VIADDMNMX"] = integerExtremum<true>;
  meanings["IDP"] = dotProduct;
  meanings["VABSDIFF"] = [](Context &c) {
    c.write("d",
            c.add(distance(c, c.integer("a"), c.integer("b"), !c.take("U32")), c.integer("c")));
  };
  meanings["VABSDIFF4"] = distanceOfBytes;
}
