// Bit-exact symbolic values. Equal structure means equal pointer.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Support/MathExtras.h"

#include <array>
#include <deque>
#include <future>
#include <memory>
#include <vector>

namespace resass::recovery {
struct Term;
using Expr = const Term *;
} // namespace resass::recovery

/// Terms lie side by side, and LLVM's hash of a pointer would crowd millions of them into the same
/// buckets. This one scatters small groups of neighbours, which are mostly looked up together.
template <>
struct llvm::DenseMapInfo<resass::recovery::Expr> {
  using Expr = resass::recovery::Expr;

  static Expr getEmptyKey() { return static_cast<Expr>(DenseMapInfo<void *>::getEmptyKey()); }
  static Expr getTombstoneKey() {
    return static_cast<Expr>(DenseMapInfo<void *>::getTombstoneKey());
  }
  static unsigned getHashValue(Expr term) {
    auto address = reinterpret_cast<uintptr_t>(term);
    return ((address >> 9) * 0x9e3779b97f4a7c15 >> 32) + (address >> 5);
  }
  static bool isEqual(Expr a, Expr b) { return a == b; }
};

namespace resass::recovery {

/// Terms are untyped bits, like registers. A comment says what the term's `value` holds.
enum class Opcode : uint8_t {
  // Leaves.
  Const,
  Undefined, ///< An Undefined enumerator, and the instruction's address above bit 8.
  Param,     ///< Byte offset.
  BlockId,   ///< Axis. From 3 on, one of a renamed grid.
  GridDim,   ///< Axis, or `launchedAxis`.
  Iteration, ///< Loop number. Counts the loop's general iterations from 0.
  Carried,   ///< Index among the loop-carried symbols.
  Argument,  ///< An Argument enumerator.
  // Integers.
  Add,
  Sub,
  Mul,
  And,
  Or,
  Xor,
  Shl,
  LShr,
  AShr,
  SDiv,
  SRem,
  SMin,
  SMax,
  UMin,
  UMax,
  Abs,
  ZExt,
  SExt,
  Trunc,
  Pack, ///< (low, high)
  High, ///< The upper word of a 64-bit polynomial. Only Algebra makes it.
  Eq,
  SLt,
  ULt,
  Select,
  Load,   ///< (address, enabled) in global memory, zero if disabled. Byte offset from the address.
  Sealed, ///< (the block's positions) Its number. See `Terms::seal`.
  // Floats. Bit 0 of `value` is flush-to-zero; the dialect's enumerator is above bit 8. Arithmetic
  // of 16 bits is on fp16, or with bit 4 on bf16.
  FAdd,
  FMul,
  FFma,
  // With a directed rounding, or with bit 3 clamped to [0, 1]. No part of a softmax is like these.
  FOddSum, ///< Of two terms, or of a product and a term.
  FOddProduct,
  FMin,
  FMax,
  FNeg,
  FAbs,
  FApprox, ///< Bit 2: a power of two that may be subnormal.
  FRound,
  FCmp,
  FDivisionCheck,
  IToF, ///< Bit 1: signed.
  FToI, ///< Bit 1: signed.
  FNarrow,
  FWiden,
  FFromByte, ///< From fp8 to fp16. The byte has 4 bits of exponent, or with bit 1 set, 5.
  List,
  Dot, ///< (List, List, accumulator)
};

constexpr uint64_t flushBit = 1, signedBit = 2, subnormalBit = 4, wideExponentBit = 2,
                   saturateBit = 8, brainBit = 16;
constexpr unsigned variantShift = 8;
/// The x axis as it was launched, where axis 0 counts the tiles that the blocks loop over.
constexpr uint64_t launchedAxis = 15;
/// The dialect's enumerators that recovery itself names.
constexpr uint64_t ex2Variant = 0, rcpVariant = 2, atMost = 3, atLeast = 6, unorderedNotEqual = 13,
                   unorderedAtLeast = 14, upward = 2, towardZero = 3;

/// What a tile holds. It is also the variant of FNarrow, FWiden and Dot.
enum class Element : uint8_t { F16, BF16, F32, I8, I16, I32 };

constexpr unsigned bitsOf(Element type) {
  return std::array{16, 16, 32, 8, 16, 32}[static_cast<size_t>(type)];
}

enum class Undefined : uint8_t { Register, UnwrittenShared, RacingShared, EarlierTile };

/// Placeholders for what a region of the tile program receives.
enum class Argument : uint32_t {
  Product,
  Score,
  OldMax,
  Max,
  Sum,
  Output,
  Draw,
  Row,
  Key,
  Column,
  FirstSlot,
  /// Inputs without a name of their own are numbered from here.
  FirstInput = 1 << 16
};

constexpr Argument inputNumbered(size_t number) {
  return static_cast<Argument>(static_cast<size_t>(Argument::FirstInput) + number);
}

/// What occurs anywhere within a term.
enum Uses : uint16_t {
  UsesBlockX = 1,          // and the next two bits for y and z
  UsesRenamedBlock = 1024, // and the next five
  UsesBlock = 7 | 63 * UsesRenamedBlock,
  UsesIteration = 8,
  UsesCarried = 16,
  UsesArgument = 32,
  UsesUndefined = 64,
  UsesLoad = 128,
  UsesDot = 256,
  UsesFloat = 512,
  /// What differs from one element of a tile to the next.
  UsesData = UsesDot | UsesCarried,
  /// What the host can't compute.
  UsesDevice = 0xffff,
};

struct Term {
  Opcode op;
  uint8_t width;
  uint16_t uses;
  /// Order of creation. Sorting by it, never by pointer, keeps results reproducible.
  uint32_t id;
  /// Address of the instruction that first computed the term.
  uint32_t origin;
  uint32_t count : 28;
  /// How many exclusive-ors have mixed its integers in a row, up to 15.
  uint32_t rounds : 4;
  uint64_t value;
  /// A Bloom filter of the conditions within the term, so that searches for one can stop early.
  uint64_t conditions;
  /// Where the first terms lie that have this as their anchor. See `Terms::intern`.
  mutable std::array<uint32_t, 2> users{};

  llvm::ArrayRef<Expr> args() const { return {reinterpret_cast<const Expr *>(this + 1), count}; }
  Expr arg(unsigned i) const { return args()[i]; }
  /// A loop, because a call of `memcmp` takes longer for so few.
  bool hasArgs(llvm::ArrayRef<Expr> others) const {
    return std::ranges::equal(args(), others, [](Expr a, Expr b) { return a == b; });
  }
  bool is(Opcode other) const { return op == other; }
  bool isConst(uint64_t bits) const { return op == Opcode::Const && value == bits; }
  int64_t signedValue() const { return llvm::SignExtend64(value, width); }
  template <typename Enum>
  Enum variant() const {
    return static_cast<Enum>(value >> variantShift);
  }
};

/// Index arithmetic takes fewer rounds than this.
constexpr unsigned randomRounds = 6;

/// Whether a pseudo-random word occurs in `term`, outside matrix products.
inline bool isRandom(Expr term) { return term->rounds >= randomRounds; }

struct ById {
  bool operator()(Expr a, Expr b) const { return a->id < b->id; }
};

constexpr uint32_t minusInfinity = 0xff800000, floatHalf = 0x3f000000, floatOne = 0x3f800000;
/// -126, below which a power of two is subnormal.
constexpr uint32_t leastExponent = 0xc2fc0000;

/// Something for each of some terms. Those that were made together have theirs together.
template <typename Value>
class TermTable {
public:
  const Value *find(Expr term) const {
    return term->id < places.size() && places[term->id] ? &values[places[term->id] - 1] : nullptr;
  }
  /// Keeps an earlier value. References stay valid.
  const Value &insert(Expr term, Value value) {
    if (const Value *known = find(term))
      return *known;
    places.resize(std::max<size_t>(places.size(), term->id + 1));
    places[term->id] = values.size() + 1;
    return values.emplace_back(std::move(value));
  }

private:
  std::vector<uint32_t> places;
  std::deque<Value> values;
};

/// A set that may come to hold most terms.
class TermMarks {
public:
  /// Whether the term is new.
  bool insert(Expr term) {
    if (term->id >= marks.size())
      marks.resize(2 * size_t{term->id} + 1);
    bool isNew = !marks[term->id];
    marks[term->id] = true;
    return isNew;
  }

private:
  std::vector<bool> marks;
};

/// Owns terms, and simplifies each as it is made.
class Terms {
public:
  Terms();

  Expr make(Opcode op, unsigned width, llvm::ArrayRef<Expr> args, uint64_t value = 0);

  Expr constant(uint64_t bits, unsigned width = 32) {
    return intern(Opcode::Const, width, {}, bits & llvm::maskTrailingOnes<uint64_t>(width));
  }
  Expr truth(bool value) { return constant(value, 1); }
  Expr leaf(Opcode op, uint64_t value, unsigned width = 32) { return intern(op, width, {}, value); }
  Expr argument(Argument which, unsigned width = 32) {
    return leaf(Opcode::Argument, static_cast<uint64_t>(which), width);
  }
  Expr input(size_t number, unsigned width) { return argument(inputNumbered(number), width); }
  Expr undefined(Undefined why, unsigned width = 32) {
    return leaf(Opcode::Undefined, static_cast<uint64_t>(why) | uint64_t{origin} << variantShift,
                width);
  }
  Expr binary(Opcode op, Expr a, Expr b) { return make(op, a->width, {a, b}); }
  Expr less(Expr a, Expr b) { return make(Opcode::SLt, 1, {a, b}); }
  Expr equal(Expr a, Expr b) { return make(Opcode::Eq, 1, {a, b}); }
  Expr negation(Expr condition) { return binary(Opcode::Xor, condition, truth(true)); }
  Expr both(Expr a, Expr b) { return binary(Opcode::And, a, b); }
  Expr either(Expr a, Expr b) { return binary(Opcode::Or, a, b); }
  /// Both ends are included.
  Expr inRange(Expr word, int64_t low, int64_t high) {
    return both(less(constant(low - 1), word), less(word, constant(high + 1)));
  }
  Expr select(Expr condition, Expr a, Expr b) {
    return make(Opcode::Select, a->width, {condition, a, b});
  }
  Expr pack(Expr low, Expr high) { return make(Opcode::Pack, 2 * low->width, {low, high}); }
  /// The lower (0) or upper (1) half of `whole`.
  Expr half(Expr whole, unsigned which);

  /// `term` with other arguments, and its origin.
  Expr remake(Expr term, llvm::ArrayRef<Expr> args);

  /// What a block computes from memory in many steps, as one word that nothing looks into. A term
  /// that reads no memory, or isn't the same for the whole block's run, stays as it is.
  Expr seal(Expr term);
  Expr unsealed(Expr term);

  /// The address that new terms get as their origin.
  uint32_t origin = 0;

private:
  Expr intern(Opcode op, unsigned width, llvm::ArrayRef<Expr> args, uint64_t value);
  Expr at(uint32_t number) const;
  /// Returns where it lies.
  uint32_t create(Opcode op, unsigned width, llvm::ArrayRef<Expr> args, uint64_t value);
  void addSlab();
  void grow();

  /// Terms are reached at random, so their memory comes in huge pages where the system has them.
  struct Release {
    void operator()(uint64_t *words) const { std::free(words); }
  };
  using Pages = std::unique_ptr<uint64_t[], Release>;
  static Pages allocate(size_t words);

  /// Terms lie in slabs, and are found by their first word's number.
  std::vector<Pages> slabs;
  uint32_t wordsUsed = 0;
  /// Each bucket is zero, or a term's hash above its number.
  Pages table;
  size_t buckets, filled = 0;
  uint32_t size = 0;
  std::future<Pages> nextSlab;
  llvm::SetVector<Expr> sealed;
};

/// The operand of a logical negation, or null.
inline Expr negated(Expr term) {
  return term->is(Opcode::Xor) && term->width == 1 && term->arg(1)->isConst(1) ? term->arg(0)
                                                                               : nullptr;
}

inline bool isWordOfMemory(Expr term) { return term->is(Opcode::Load) || term->is(Opcode::Sealed); }

inline Undefined reasonOf(Expr undefined) {
  return static_cast<Undefined>(undefined->value & 0xff);
}

/// Whether a condition combines other conditions.
inline bool isLogic(Expr term) {
  return term->width == 1 && (term->is(Opcode::And) || term->is(Opcode::Or) ||
                              term->is(Opcode::Xor) || term->is(Opcode::Select));
}

/// Whether the first two arguments can be exchanged.
bool commutes(Opcode op);

/// A term equal to the given one and simpler, or null. Implemented in Simplify.cpp.
Expr simplify(Terms &terms, Opcode op, unsigned width, llvm::ArrayRef<Expr> args, uint64_t value);

/// The same for `width` bits of `whole`, from bit `shift` on.
Expr simplifyPart(Terms &terms, Expr whole, uint64_t shift, unsigned width);

/// The value of an op on constants, if it is computed here. Implemented in Fold.cpp.
std::optional<uint64_t> fold(Opcode op, unsigned width, llvm::ArrayRef<Expr> args, uint64_t value);

} // namespace resass::recovery
