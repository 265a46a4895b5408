// Gives each value of two programs a term, so that equal terms are equal values.
#pragma once

#include "diff/Operation.h"

namespace resass::diff {

/// One side's terms.
struct Numbers {
  std::vector<Term> values;
  /// For each instruction: what it does if it has an effect, and else what it computes.
  std::vector<Hash> signatures;
  /// It has an effect, so it needs a partner.
  std::vector<bool> isAnchor;
  /// It only passes on what it reads, or a number.
  std::vector<bool> isMove;
};

/// What a value gets that merges others: an unknown of its own, or where that can be told, a choice
/// by the branch's condition or a function of the loop's turns. Those help only if both sides show
/// it.
enum class JoinTerms : uint8_t { Opaque, Explained };

struct Numbering {
  /// What an instruction with an effect returns is an unknown, which it shares with its partner in
  /// `instructions`. So it is for the instructions of A that `isCut` marks.
  Numbering(const Program &first, const Program &second, const Pairing &blocks, JoinTerms joins,
            const Pairing &instructions, const std::vector<bool> &isCut);
  /// Takes like instructions in paired blocks for partners. The result can only propose pairs.
  Numbering(const Program &first, const Program &second, const Pairing &blocks, JoinTerms joins);

  Numbers a, b;
  /// Otherwise the terms rest on assumptions about loops that were not confirmed.
  bool isSettled = false;
};

} // namespace resass::diff
