// The instructions among which ptxas chooses for one copy, sum, shift or test. Their meaning is
// that of passes/meaning, which is checked against a GPU.

#include "diff/Operation.h"

#include <algorithm>
#include <bit>
#include <set>

using namespace resass;
using namespace resass::diff;

namespace {
/// The words that an adder takes. Negation is inversion plus one, as the carries show.
struct Adder {
  explicit Adder(Operation &operation) : operation(operation), terms(operation.terms) {}

  Adder &take(Term word, bool negate = false) {
    addends.push_back(negate ? terms.invert(word) : word);
    addends.push_back(terms.constant(negate));
    return *this;
  }
  Adder &take(std::string_view slot) {
    return take(operation.word(slot), operation.source(slot).negate);
  }

  Term sum() const {
    Term total = terms.constant(0);
    for (Term addend : addends)
      total = terms.add(total, addend);
    return total;
  }

  void write() {
    for (const char *slot : {"pp", "pq"})
      if (operation.has("X"))
        addends.push_back(terms.negate(operation.word(slot)));
    operation.write("d", {sum()});
    for (auto [slot, times] : {std::pair("pu", 1), std::pair("pv", 2)})
      if (operation.writes(slot))
        operation.write(slot, {terms.carry(addends, times)});
  }

  Operation &operation;
  Terms &terms;
  std::vector<Term> addends;
};
} // namespace

static void multiplyAdd(Operation &op) {
  Terms &terms = op.terms;
  Term product = terms.multiply(op.word("a"), op.word("b"));
  if (!op.has("WIDE") && !op.has("HI"))
    return Adder(op).take(product).take("c").write();
  if (op.has("X") || op.source("c").negate || op.writes("pu"))
    return;
  Term high =
      terms.add(terms.multiplyHigh(op.word("a"), op.word("b"), !op.has("U32")), op.word("c", 1));
  high = terms.add(high, terms.carries({product, op.word("c")}));
  op.write("d",
           op.has("HI") ? std::vector{high} : std::vector{terms.add(product, op.word("c")), high});
}

static void shiftAdd(Operation &op) {
  Terms &terms = op.terms;
  unsigned bits = op.instruction.find("shift")->value;
  const isa::Operand &a = *op.instruction.find("a");
  if (a.negate && op.source("b").negate)
    return;
  // A sign on `a` applies to the shifted word.
  auto signedAs = [&](Term word) { return a.invert ? terms.invert(word) : word; };
  Term low = signedAs(op.word("a"));
  Term high = op.has("SX32") ? terms.extension(low, true) : op.word("c");
  Term word = op.has("HI") ? terms.shiftRight(low, high, 32 - bits) : terms.scale(low, 1U << bits);
  Adder(op).take(signedAs(word), a.negate).take("b").write();
}

static void funnelShift(Operation &op) {
  Terms &terms = op.terms;
  std::optional<uint64_t> amount = terms.asConstant(op.word("b"));
  if (!amount || *amount > 31)
    return;
  Term low = op.word("a"), high = op.word("c");
  Term beyond = terms.extension(high, op.has("S32") || op.has("S64"));
  if (op.has("L"))
    op.write("d", {op.has("HI") ? terms.shiftRight(low, high, 32 - *amount)
                                : terms.scale(low, 1U << *amount)});
  else
    op.write("d", {op.has("HI") ? terms.shiftRight(high, beyond, *amount)
                                : terms.shiftRight(low, high, *amount)});
}

static void compareIntegers(Operation &op) {
  Terms &terms = op.terms;
  Term a = op.word("a"), b = op.word("b"), same = terms.equal(a, b), outcome = same;
  if (op.has("T") || op.has("F"))
    return writeComparison(op, terms.constant(op.has("T") ? UINT32_MAX : 0));
  if (op.has("GT") || op.has("LE"))
    std::swap(a, b);
  if (!op.has("EQ") && !op.has("NE"))
    outcome = terms.less(a, b, !op.has("U32"));
  if (op.has("NE") || op.has("GE") || op.has("LE"))
    outcome = terms.invert(outcome);
  // If the upper words are equal, the lower ones decide.
  writeComparison(op, op.has("EX") ? terms.logic(Terms::selectTable, same, op.word("pq"), outcome)
                                   : outcome);
}

static Term lookUp(Operation &op, std::string_view table) {
  auto input = [&](std::string_view slot) {
    return op.source(slot).suffix == "SIGN" ? op.terms.extension(op.word(slot), true)
                                            : op.word(slot);
  };
  return op.terms.logic(op.instruction.find(table)->value, input("a"), input("b"), input("c"));
}

static void logicOfWords(Operation &op) {
  Terms &terms = op.terms;
  Term result = lookUp(op, "lut"), zero = terms.constant(0);
  op.write("d", {result});
  if (!op.writes("pu"))
    return;
  std::optional<uint64_t> mask = terms.asConstant(op.word("b"));
  bool testsBit =
      op.instruction.find("lut")->value == Terms::andTable && mask && std::has_single_bit(*mask);
  Term isSet = testsBit ? terms.bit(op.word("a"), std::countr_zero(*mask))
                        : terms.invert(terms.equal(result, zero));
  op.write("pu", {terms.logic(op.has("PAND") ? Terms::andTable : Terms::orTable, isSet,
                              op.word("pp"), zero)});
}

/// Each digit of the selector names a byte of the pair c:a, and its top bit asks for the sign.
static void permuteBytes(Operation &op) {
  const isa::Operand &selector = *op.instruction.find("b");
  if (!op.modifiers.empty() || selector.kind != isa::OperandKind::Integer)
    return;
  uint32_t known = 0;
  Hash rest = 0;
  std::set<Term> words;
  bool staysInPlace = true;
  for (unsigned byte = 0; byte < 4; ++byte) {
    if (!(op.liveBytes >> byte & 1))
      continue;
    unsigned digit = selector.value >> 4 * byte & 15;
    Term word = op.word(digit & 4 ? "c" : "a");
    words.insert(word);
    staysInPlace &= (digit & 11) == byte;
    if (std::optional<uint64_t> bits = op.terms.asConstant(word); bits && digit < 8)
      known |= (*bits >> 8 * (digit & 3) & 0xff) << 8 * byte;
    else
      rest = mixAll(rest, byte, word, digit & 11);
  }
  op.write("d", {!rest                               ? op.terms.constant(known)
                 : staysInPlace && words.size() == 1 ? *words.begin()
                                                     : mixAll(rest, "bytes", known)});
}

/// The upper word takes the carries of the lower.
static void addPairs(Operation &op) {
  Terms &terms = op.terms;
  if (op.has("X") || op.writes("pu") || op.writes("pv"))
    return;
  Adder low(op);
  Term high = terms.constant(0);
  for (const char *slot : {"a", "b", "c"}) {
    if (!op.instruction.find(slot))
      continue;
    if (op.source(slot).words.size() != 2)
      return;
    low.take(slot);
    high =
        terms.add(high, op.source(slot).negate ? terms.invert(op.word(slot, 1)) : op.word(slot, 1));
  }
  op.write("d", {low.sum(), terms.add(high, terms.carries(low.addends))});
}

/// ptxas keeps predicates in a word when it runs out of them.
static void packPredicates(Operation &op) {
  bool packs = op.name == "P2R" || op.name == "UP2UR";
  std::optional<uint64_t> mask = op.terms.asConstant(op.word("b"));
  if (!mask || (packs && *mask > 0x7f) ||
      op.instruction.find("b")->kind != isa::OperandKind::Integer)
    return;
  std::string_view byte =
      packs ? op.modifiers.empty() ? "" : op.modifiers[0] : op.source("a").suffix;
  unsigned first = byte.empty() ? 0 : 8 * (byte.back() - '0');
  Term word = op.word("a");
  std::vector<Term> predicates(7);
  for (unsigned n = 0, taken = 0; n < predicates.size(); ++n) {
    if (packs && *mask >> n & 1)
      word = op.terms.withBit(word, first + n, op.word("predicates", taken++));
    else if (*mask >> n & 1)
      predicates[n] = op.terms.bit(word, first + n);
  }
  op.write("d", packs ? std::vector{word} : predicates);
}

static bool isPlain(const Source &source) {
  return !source.negate && !source.absolute && source.suffix.empty();
}

static void moveOrSelect(Operation &op) {
  Terms &terms = op.terms;
  std::string_view name = op.name;
  if ((name == "MOV" || name == "MOV64IUR") &&
      (!op.instruction.find("mask") || op.source("mask").words.empty() ||
       op.word("mask") == terms.constant(15)))
    op.write("d", op.source("b").words);
  else if (name == "LDC" && op.instruction.find("address")->kind == isa::OperandKind::Constant &&
           !op.instruction.find("address")->descriptor &&
           op.modifiers.size() == size_t{op.has("64") || op.has("128")})
    op.write("d", op.source("address").words);
  else if (name == "CS2R" && op.source("sr").suffix == "SRZ")
    op.write("d", {terms.constant(0), terms.constant(0)});
  else if (name == "S2UR")
    op.name = "S2R";
  else if ((name == "SEL" || name == "FSEL") && op.modifiers.empty() &&
           std::ranges::all_of(op.sources, isPlain))
    op.write("d", {terms.select(op.word("pp"), op.word("a"), op.word("b"))});
}

void diff::interpretIntegers(Operation &op) {
  std::string_view name = op.name;
  if (name.starts_with("IADD") && op.has("64")) {
    addPairs(op);
  } else if (name == "IADD3") {
    Adder(op).take("a").take("b").take("c").write();
  } else if (name == "IADD" || (name == "VIADD" && op.modifiers.empty())) {
    Adder(op).take("a").take("b").write();
  } else if (name == "IMAD") {
    multiplyAdd(op);
  } else if (name == "LEA") {
    shiftAdd(op);
  } else if (name == "SHF") {
    funnelShift(op);
  } else if (name == "ISETP" && !op.has("U64") && !op.has("S64")) {
    compareIntegers(op);
  } else if (name == "PRMT") {
    permuteBytes(op);
  } else if (name == "P2R" || name == "UP2UR" || name == "R2P" || name == "UR2UP") {
    packPredicates(op);
  } else if (name == "LOP3") {
    logicOfWords(op);
  } else if (name == "PLOP3") {
    op.write("pu", {lookUp(op, "lut")});
    op.write("pv", {lookUp(op, "lutv")});
  } else {
    moveOrSelect(op);
  }
}
