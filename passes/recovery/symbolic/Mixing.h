// Integer code that mixes counters into pseudo-random words, in rounds of exclusive-ors.
#pragma once

#include "passes/recovery/symbolic/Algebra.h"

namespace resass::recovery {

/// So many `bits` of a word, from `offset` on.
struct WordField {
  Expr word;
  int offset;
  unsigned bits;
};

/// Nothing unless `term` is some adjacent bits of a word, with zeros above them.
std::optional<WordField> fieldOf(Expr term);

/// Whether a part of a pseudo-random word is plain arithmetic, which nothing has mixed yet.
bool isCounter(Expr term);

class Mixing {
public:
  explicit Mixing(Algebra &algebra) : algebra(algebra), terms(algebra.terms) {}

  /// One spelling for a word, however the compiler grouped its exclusive-ors and spelled its
  /// counters.
  Expr plain(Expr word);
  /// The operands of a nest of exclusive-ors, in an order that doesn't depend on the counters'
  /// constants.
  llvm::SmallVector<Expr> operandsOf(Expr nest);

private:
  Algebra &algebra;
  Terms &terms;
  llvm::DenseMap<Expr, Expr> spellings;
};

} // namespace resass::recovery
