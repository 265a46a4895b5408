#include "passes/recovery/emit/Overflow.h"

#include "passes/recovery/symbolic/Rewrite.h"

using namespace resass::recovery;

Saturator::Saturator(Algebra &algebra, const TileProgram &program)
    : algebra(algebra), terms(algebra.terms) {
  auto noteDividend = [&](Expr term) {
    if (term->is(Opcode::SDiv) || term->is(Opcode::High))
      for (const Poly::Part &part : algebra.congruent(term->arg(0)).parts())
        lengths.insert_range(part.monomial);
    return term->uses & UsesLoad && !term->is(Opcode::Load) ? Visit::Descend : Visit::Skip;
  };
  for (Expr end : {program.first, program.end})
    walk(end, noteDividend);
}

/// A multiple of a word is a number of steps, or else the original's own product.
bool Saturator::mayOverflow(const Poly &sum) {
  auto isBound = [&](const Poly::Part &part) {
    return part.monomial.uses() & UsesLoad && std::abs(part.coefficient) == 1 &&
           !lengths.contains(part.monomial.front());
  };
  return llvm::any_of(sum.parts(), isBound) && algebra.range(sum).within(INT32_MIN, INT32_MAX) &&
         !algebra.rangeAtAnySize(sum).within(INT32_MIN, INT32_MAX);
}

Expr Saturator::clamped(const Poly &sum, int64_t most) {
  Expr wide = terms.binary(Opcode::SMin, algebra.toTerm(sum, 64), terms.constant(most, 64));
  return terms.make(Opcode::Trunc, 32, terms.binary(Opcode::SMax, wide, terms.constant(-most, 64)));
}

Expr Saturator::bound(Expr term) {
  if (!(term->uses & UsesLoad) || term->uses & UsesFloat || lengths.contains(term))
    return term;
  if (term->is(Opcode::SMin) || term->is(Opcode::SMax))
    return terms.binary(term->op, bound(term->arg(0)), bound(term->arg(1)));
  // A choice that is the same for all rows is the original's own.
  if (term->is(Opcode::Select))
    return term->uses & UsesArgument
               ? terms.select(function(term->arg(0)), bound(term->arg(1)), bound(term->arg(2)))
               : term;
  const Poly &sum = algebra.congruent(term);
  return mayOverflow(sum) ? clamped(sum, INT32_MAX) : term;
}

Expr Saturator::comparison(Expr less) {
  if (!less->arg(0)->is(Opcode::Const))
    return terms.less(bound(less->arg(0)), bound(less->arg(1)));
  const Poly &sum = algebra.congruent(less->arg(1));
  Poly shared, own = sum.constant() - less->arg(0)->signedValue();
  for (const Poly::Part &part : sum.parts())
    (part.monomial.uses() & UsesArgument ? own : shared) += Poly(part.monomial, part.coefficient);
  // What all elements share is clamped once, which leaves each of them its usual arithmetic.
  constexpr int64_t half = 1 << 30;
  if (!mayOverflow(sum) || own.uses() & UsesLoad || !algebra.range(own).within(1 - half, half - 1))
    return terms.less(less->arg(0), bound(less->arg(1)));
  return terms.less(terms.constant(0),
                    terms.binary(Opcode::Add, algebra.toTerm(own), clamped(shared, half)));
}

Expr Saturator::function(Expr term) {
  return Rewriter(terms, [&](Expr part) -> Expr {
    if (!(part->uses & UsesLoad) || part->is(Opcode::Load))
      return part;
    bool comparesSizes = part->is(Opcode::SLt) && part->arg(0)->width == 32 &&
                         part->uses & UsesArgument && !(part->uses & (UsesFloat | UsesData));
    return comparesSizes ? comparison(part) : nullptr;
  })(term);
}
