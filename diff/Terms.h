// What machine code computes with 32-bit words, in a normal form.
#pragma once

#include "diff/Polynomials.h"

#include <array>

namespace resass::diff {

/// A predicate is a word with all its bits set, or none.
class Terms : public Polynomials {
public:
  /// Truth tables as LOP3 has them.
  static constexpr uint8_t andTable = 0xc0, orTable = 0xfc, xorTable = 0x3c, selectTable = 0xca;

  Terms() : Polynomials(32) {}

  /// The low word of the pair `high:low`, shifted right by 0 to 32 bits.
  Term shiftRight(Term low, Term high, unsigned bits);
  /// The word that extends `a` to 64 bits.
  Term extension(Term a, bool isSigned);
  Term multiplyHigh(Term a, Term b, bool isSigned);
  /// How often their sum passes 2^32.
  Term carries(const std::vector<Term> &addends);
  /// Whether that is once or more, or twice. It must not be more.
  Term carry(std::vector<Term> addends, unsigned times = 1);

  Term less(Term a, Term b, bool isSigned);
  Term equal(Term a, Term b);
  Term logic(uint8_t table, Term a, Term b, Term c);

  Term select(Term condition, Term ifTrue, Term ifFalse);
  /// The term as it is wherever `condition` holds.
  Term given(Term condition, Term term);
  Term given(const std::vector<Term> &conditions, Term term);

  /// The word with one of its bits replaced by a predicate, and a bit as a predicate.
  Term withBit(Term word, unsigned place, Term predicate);
  Term bit(Term word, unsigned place);

private:
  /// A bitwise function of up to six sorted inputs, which gives zero for zeros.
  struct Logic {
    std::vector<Term> inputs;
    uint64_t table;
  };
  struct Selection {
    Term condition, ifTrue, ifFalse;
  };

  /// `value` where the predicate holds, and else zero.
  Term where(Term predicate, uint32_t value);
  /// The predicate that was put into this bit, by `withBit` or by masks under a guard.
  std::optional<Term> packedBit(Term word, unsigned place, unsigned depth = 0);
  /// The place of the one bit that it keeps of a word, if that is what it does.
  std::optional<unsigned> testedBit(const Logic &logic) const;
  Logic logicOf(Term term, bool looksInside);
  Term internLogic(Logic logic);

  Term always = constant(UINT32_MAX);
  /// The unknowns that are either zero or this.
  std::unordered_map<Term, uint32_t> levels;
  /// The words that predicates were packed into, with a predicate for each bit.
  std::unordered_map<Term, std::array<Term, 32>> packs;
  std::unordered_map<Hash, std::optional<Term>> packedBits;
  std::unordered_map<Term, Logic> logics;
  std::unordered_map<Term, Selection> selections;
};

} // namespace resass::diff
