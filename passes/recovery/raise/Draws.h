// The rule for draws: each element takes some bits of a word that a counter-based generator makes
// from the element's place. The generator is carried over without being understood.
#pragma once

#include "passes/recovery/raise/Agreement.h"

namespace resass::recovery {

/// As a tile.draw has it.
struct Draw {
  /// Over the absolute Argument::Row and Key.
  std::vector<Expr> words;
  /// By bit of the row, and of the key.
  std::array<std::vector<int32_t>, 2> distances;
  unsigned bits = 0, width = 0;

  bool operator==(const Draw &) const = default;
};

/// Puts Argument::Draw in place of each element's pseudo-random bits, and returns those. It is
/// empty if no element has any.
Matrix takeDraws(Terms &terms, Matrix &elements);

/// Whether a condition within such an element depends on those bits, and on no tensor data.
inline bool isDrawn(Expr condition) {
  return (condition->uses & (UsesArgument | UsesData)) == UsesArgument;
}

/// If `weight` is a choice by a draw between zero and another term: the condition on which it is
/// that term, and the term. Otherwise null and `weight`.
std::pair<Expr, Expr> splitDropped(Terms &terms, Expr weight);

/// The draw that gives `fields`, a tile whose first row and key have these numbers. Declines if
/// there is none.
Draw fitDraw(Algebra &algebra, const Matrix &fields, const std::array<Poly, 2> &first);

} // namespace resass::recovery
