// Many kernels keep the rows beyond their output in bounds by a remainder or a clamp, and not by a
// mask. For a row that is stored, that changes nothing.

#include "passes/recovery/raise/Raiser.h"

using namespace resass;
using namespace resass::recovery;

/// What a wrap, or the condition of one, is where the line at `position` is stored. Null for any
/// other term.
Expr Raiser::unwrapped(Expr atom, const Side &stored, unsigned position) {
  auto isBelow = [&](Expr index, const Poly &limit) {
    Poly room = limit - algebra.congruent(index) - 1;
    return llvm::any_of(stored.grouped, [&](const Affine &bound) {
      Poly more = (room - bound.at(position / stored.group, 0)).asWord();
      return more.isConstant() && more.constant() >= 0 && algebra.fitsWord(limit * 8);
    });
  };
  if (atom->is(Opcode::SLt) && atom->arg(0)->width == 32) {
    if (isBelow(atom->arg(0), algebra.congruent(atom->arg(1))))
      return terms.truth(true);
    return isBelow(atom->arg(1), algebra.congruent(atom->arg(0)) + 1) ? terms.truth(false)
                                                                      : nullptr;
  }
  if (atom->width == 32 && atom->is(Opcode::SMin))
    for (unsigned i : {0, 1})
      if (isBelow(atom->arg(i), algebra.congruent(atom->arg(1 - i)) + 1))
        return atom->arg(i);
  if (atom->is(Opcode::SDiv) && algebra.range(algebra.congruent(atom->arg(0))).low >= 0 &&
      isBelow(atom->arg(0), algebra.congruent(atom->arg(1))))
    return terms.constant(0);
  if (atom->width != 32 || !atom->is(Opcode::Select))
    return nullptr;
  auto [entry, isNew] = divisions.try_emplace(atom);
  if (isNew)
    entry->second = divisionOf(algebra, atom);
  if (std::optional<Division> division = entry->second) {
    if (!isBelow(division->dividend, algebra.congruent(division->divisor)))
      return nullptr;
    if (algebra.range(algebra.congruent(division->dividend)).low < 0)
      algebra.assumeNoWrap();
    return division->isRemainder ? division->dividend : terms.constant(0);
  }
  Expr outcome = unwrapped(atom->arg(0), stored, position);
  return outcome ? atom->arg(outcome->value ? 1 : 2) : nullptr;
}

bool Raiser::dropWraps(Access &access, const Side &stored, unsigned position) {
  bool changes = false;
  std::function<Poly(Expr)> withoutWraps = [&](Expr atom) {
    if (atom->is(Opcode::High) && atom->conditions) {
      Poly whole = algebra.congruent(atom->arg(0)).substitute(withoutWraps);
      return algebra.congruent(terms.remake(atom, algebra.toTerm(whole, 64)));
    }
    Expr plain = unwrapped(atom, stored, position);
    if (!plain)
      return Poly::atom(atom);
    changes = true;
    // The halves of a wide index are selected apart, and the address has their condition.
    if (atom->width == 1)
      return Poly(static_cast<int64_t>(plain->value));
    access.enabled = replace(terms, access.enabled, atom, plain);
    return algebra.congruent(plain);
  };
  Poly address = algebra.address(access.address).substitute(withoutWraps);
  if (changes)
    access.address = algebra.toTerm(address, 64);
  return changes;
}

Matrix Raiser::whereStored(Matrix factor, const Side &stored) {
  for (unsigned row = 0; row < factor.rows(); ++row) {
    Rewriter rewrite(
        terms,
        [&](Expr part) -> Expr {
          if (!(part->uses & UsesBlock))
            return part;
          return part->uses & UsesLoad ? nullptr : unwrapped(part, stored, row);
        },
        [&](Expr part) {
          // A code's place in its word no longer depends on the tile.
          bool isPosition = part->width == 32 && !(part->uses & ~UsesBlock);
          return isPosition && algebra.congruent(part).isConstant() ? algebra.canonical(part)
                                                                    : part;
        });
    for (Expr &element :
         llvm::MutableArrayRef(factor.elements).slice(size_t{row} * factor.width, factor.width))
      element = rewrite(element);
  }
  return factor;
}
