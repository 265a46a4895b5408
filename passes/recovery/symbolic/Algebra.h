// Normal forms of integer terms.
//
// A GPU computes a 64-bit address in 32-bit pieces. Write H(P) for the upper word of P. A word
// that is congruent to P then has the unsigned value P - 2^32 H(P), and the carry out of A + B is
// H(A + B) - H(A) - H(B). In a correct sequence all the H cancel, whichever instructions the
// compiler chose, and the polynomial that the source spelled remains.
#pragma once

#include "passes/recovery/symbolic/Polynomial.h"

#include <map>
#include <set>
#include <unordered_map>

namespace resass::recovery {

struct Range {
  __int128 low, high;
  bool within(__int128 from, __int128 to) const { return from <= low && high <= to; }
};

/// A quotient that is computed through floats is a deep nest of selects, which stays an atom. Each
/// of them compares without a sign, or with zero.
inline bool picksQuotient(Expr term) {
  if (!term->is(Opcode::Select) || !((term->arg(1)->uses | term->arg(2)->uses) & UsesFloat))
    return false;
  Expr test = negated(term->arg(0)) ? negated(term->arg(0)) : term->arg(0);
  if (test->is(Opcode::Eq))
    return test->arg(1)->isConst(0);
  return test->is(Opcode::SLt) ? test->arg(1)->isConst(0) || test->arg(0)->isConst(UINT32_MAX)
                               : !isLogic(test);
}

/// `nvcuda::wmma` counts a stride in pairs of elements. That stays an atom.
inline bool halvesParameter(Expr term) {
  return term->is(Opcode::LShr) && term->arg(0)->is(Opcode::Param) && term->arg(1)->isConst(1);
}

/// A word among the parameters that holds an unsigned or 64-bit size, a divisor or a share.
struct PlainSize {
  /// What a guard lets it be. Both are 0 for an upper word, and equal for a size that the code also
  /// has as a constant.
  int64_t least = 0, most = 0;
  /// Each block may take so many of a loop's keys, or so many blocks may share them out.
  enum Role : uint8_t { IsSize, IsShare, CountsShares } role = IsSize;

  bool operator==(const PlainSize &) const = default;
};
/// By offset.
using PlainSizes = std::map<uint64_t, PlainSize>;

class Algebra {
public:
  /// Signed arithmetic that can't wrap on sizes of this magnitude isn't meant to wrap at all.
  static constexpr int64_t sizeLimit = 1 << 24;
  /// The limit on row and key numbers, which is proved for such sizes.
  static constexpr int64_t positionLimit = 1 << 28;
  /// The limit on the grid's x axis, and on renamed ones. The others are smaller on every GPU.
  static constexpr int64_t gridLimit = 1 << 20;
  /// The limit on the passes through a loop's body, likewise.
  static constexpr int64_t passLimit = 1 << 22;
  /// The limit on a parameter by which a block's position is shifted.
  static constexpr int64_t shiftLimit = 5;

  explicit Algebra(Terms &terms, PlainSizes sizes = {})
      : terms(terms), plainSizes(std::move(sizes)), wantedSizes(plainSizes) {}

  /// A polynomial congruent to `term` modulo 2^32, or modulo 2^64 if the term has 64 bits.
  const Poly &congruent(Expr term);
  /// The signed value of a 32-bit term, exactly.
  Poly value(Expr term);
  /// A 64-bit address, in terms of 64-bit parameters and with selected halves joined again.
  const Poly &address(Expr term);
  /// Whether two integer terms are equal, trying both outcomes of the selects in them.
  bool equal(Expr a, Expr b);

  /// The canonical term for `poly`.
  Expr toTerm(const Poly &poly, unsigned width = 32);
  Expr canonical(Expr term) { return toTerm(congruent(term), term->width); }

  /// How many of a word's lowest bits are zero for certain.
  int lowZeros(const Poly &word);

  /// The values that an atom or a polynomial can take, given the limits relied on so far.
  Range range(Expr atom) { return range(Poly::atom(atom)); }
  Range range(const Poly &poly);
  /// The same without the limits that no guard can check: those on words in memory, and on the keys
  /// and iterations that these lead to. It holds as long as no word of the original overflows.
  Range rangeAtAnySize(const Poly &poly);
  /// That the words in memory which `term` reads are within `sizeLimit`.
  Expr readsUsualSizes(Expr term);
  /// Whether `poly` fits 32 signed bits. If that takes limits on its atoms, they are recorded.
  bool fitsWord(const Poly &poly);

  /// Says that an axis of a renamed grid, which nothing has used yet, is at most so long.
  void limitAxis(unsigned axis, int64_t size) { axisSizes[axis] = size; }
  /// A new loop's iteration, which stands for `period` passes.
  Expr newIteration(unsigned period) {
    iterationLimits.push_back(passLimit / period);
    return terms.leaf(Opcode::Iteration, iterationLimits.size() - 1);
  }
  /// A condition on the launch under which `size` is a multiple of `unit`, a power of two.
  Expr whenMultiple(Expr size, int64_t unit);
  /// Records that condition, if there is one.
  bool assumeMultiple(const Poly &size, int64_t unit);
  const std::set<Expr, ById> &assumedMultiples() const { return multiples; }

  /// 2 to the power of a parameter, which is then limited to `shiftLimit`.
  Expr limitedPower(Expr exponent) {
    return *limitedAtoms.insert(terms.binary(Opcode::Shl, terms.constant(1), exponent)).first;
  }

  /// Asks for the parameters that `term` adds or multiplies to be plain sizes.
  void wantSizesIn(Expr term);
  /// Asks for those that it multiplies by a block's position to be shares.
  void wantSharesIn(Expr term);

  void assumeNoWrap() { noWrap = true; }

  /// Parameters and loaded words whose magnitude is taken to be at most `sizeLimit`, Lists of two
  /// factors whose product's is at most `gridLimit`, and powers of two.
  const std::set<Expr, ById> &limited() const { return limitedAtoms; }
  /// Whether an index that couldn't be bounded was taken not to wrap.
  bool assumedNoWrap() const { return noWrap; }

  Terms &terms;
  const PlainSizes plainSizes;
  /// Those, and the ones that would have made another comparison or division a plain one.
  PlainSizes wantedSizes;
  /// The lower words of parameters of 64 bits that were taken to fit them.
  std::set<Expr, ById> narrowStrides;
  /// Whether a loop walks a list of blocks. All words in memory then have one spelling.
  bool walksLists = false;
  /// The pointers to those lists. A conversion stops at a word there that isn't below `gridLimit`.
  llvm::SmallSetVector<Expr, 2> lists;

private:
  Poly expand(Expr term);
  Poly withRemainder(const Poly &word);
  std::optional<Poly> truncatedQuotient(Expr operand, uint64_t bits);
  Poly expandBitwise(Expr term);
  Poly expandBytes(Expr term);
  Poly expandShiftRight(Expr term);
  Poly expandCondition(Expr condition);
  Poly givenLess(const Poly &poly, Expr comparison);
  Poly expandSelect(Expr term);
  Poly magnitude(const Poly &word);
  Poly withoutLowBits(const Poly &poly);
  Poly upperWord(const Poly &poly);
  bool isStartOfShare(Expr maximum);
  Poly unsignedValue(Expr term);
  /// The signed value of an index that is about to be widened.
  Poly index(Expr term);
  /// With `limits`, the range holds once the atoms added to it are limited.
  Range range(const Poly &poly, std::vector<Expr> *limits);
  Range range(Expr atom, std::vector<Expr> *limits);
  Expr stepsOfAllBlocks(const Monomial &monomial);
  int64_t limitOf(Expr word) const;
  int64_t mostBlocks(unsigned axis) const;
  Range deriveRange(Expr atom, std::vector<Expr> *limits);
  Poly withoutComplements(const Poly &address);
  Poly withWholeStrides(const Poly &address);
  Poly withNarrowStride(const Poly &address, Expr low);
  Poly joinParameters(const Poly &address);
  Expr withOutcome(Expr term, Expr condition, bool holds);
  Poly splitOnSelect(Expr term, const Poly &joined, unsigned depth);
  Poly resolve(Expr term, unsigned depth);
  bool equal(Expr a, Expr b, unsigned depth);

  TermTable<Poly> forms, addresses;
  std::array<llvm::DenseMap<std::pair<Expr, Expr>, Expr>, 2> outcomes;
  /// Of atoms: at usual sizes or any, and without limits or with them.
  std::array<std::array<llvm::DenseMap<Expr, std::pair<Range, std::vector<Expr>>>, 2>, 2> ranges;
  bool isAtAnySize = false;
  std::set<Expr, ById> limitedAtoms, multiples;
  /// The words that `index` took as they are, in the form that High holds them.
  std::set<Poly> indices;
  llvm::DenseMap<unsigned, int64_t> axisSizes;
  std::vector<int64_t> iterationLimits;
  bool noWrap = false;
};

} // namespace resass::recovery
