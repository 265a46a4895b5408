#include "passes/recovery/symbolic/Normal.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/SaveAndRestore.h"

#include <numeric>

using namespace resass;
using namespace resass::recovery;

/// A decision diagram may double with each comparison.
static constexpr size_t maxComparisons = 8;

llvm::SmallVector<Expr> recovery::comparisonsOf(Expr condition) {
  llvm::SmallVector<Expr> found;
  walk(condition, [&](Expr part) {
    if (!isLogic(part) && !part->is(Opcode::Const))
      found.push_back(part);
    return isLogic(part) ? Visit::Descend : Visit::Skip;
  });
  llvm::sort(found, ById());
  return found;
}

Normalizer::Normalizer(Algebra &algebra)
    : algebra(algebra), terms(algebra.terms),
      rewrite(terms, [this](Expr term) { return normalize(term); }) {}

/// `constant < sum` or its negation, where the sum's coefficients are coprime and begin positive.
Expr Normalizer::inequality(Expr comparison) {
  Poly slack = algebra.value(comparison->arg(1)) - algebra.value(comparison->arg(0)) - 1;
  if (slack.isConstant())
    return terms.truth(slack.constant() >= 0);
  bool flips = slack.parts().front().coefficient < 0;
  if (flips)
    slack = -1 - slack;
  int64_t common = 0;
  for (const Poly::Part &part : slack.parts())
    common = std::gcd(common, part.coefficient);
  Poly sum = *slack.withoutConstant().over(common);
  int64_t bound = -llvm::divideFloorSigned(slack.constant(), common) - 1;
  if (!algebra.fitsWord(sum) || !llvm::isInt<32>(bound))
    return comparison;
  Range values = algebra.rangeAtAnySize(sum);
  Expr holds = values.low > bound || values.high <= bound
                   ? terms.truth(values.low > bound)
                   : terms.less(terms.constant(bound), algebra.toTerm(sum));
  return flips ? terms.negation(holds) : holds;
}

Expr Normalizer::equality(Expr comparison) {
  Poly gap =
      (algebra.congruent(comparison->arg(0)) - algebra.congruent(comparison->arg(1))).asWord();
  if (!gap.isConstant() && gap.parts().front().coefficient < 0)
    gap = gap * -1;
  return terms.equal(algebra.toTerm(gap.withoutConstant()), terms.constant(-gap.constant()));
}

/// An ordered decision diagram.
Expr Normalizer::decisions(Expr condition) {
  if (!isLogic(condition))
    return condition;
  if (Expr known = diagrams.lookup(condition))
    return known;
  llvm::SmallVector<Expr> comparisons = comparisonsOf(condition);
  if (comparisons.size() > maxComparisons)
    return condition;
  Expr first = comparisons.front();
  auto outcome = [&](bool holds) {
    return decisions(Rewriter(terms, [&](Expr part) -> Expr {
      return part == first ? terms.truth(holds) : isLogic(part) ? nullptr : part;
    })(condition));
  };
  Expr chosen = outcome(true), other = outcome(false);
  return diagrams[condition] = terms.select(first, chosen, other);
}

/// A nest of selects, with one for each value that it can give. Constants come last.
Expr Normalizer::choices(Expr select) {
  llvm::SmallVector<Expr> values = llvm::map_to_vector(armsOf(select), std::ref(rewrite));
  llvm::sort(values, [](Expr a, Expr b) {
    return std::pair(a->is(Opcode::Const), a->id) < std::pair(b->is(Opcode::Const), b->id);
  });
  values.erase(llvm::unique(values), values.end());
  Expr result = values.pop_back_val();
  for (Expr value : llvm::reverse(values)) {
    Expr when = whenItGives(terms, select, [&](Expr arm) { return rewrite(arm) == value; });
    // A load that is disabled gives zero by itself.
    result = value->is(Opcode::Load) && result->isConst(0)
                 ? terms.remake(value, {value->arg(0), rewrite(terms.both(when, value->arg(1)))})
                 : terms.select(rewrite(when), value, result);
  }
  return result;
}

/// A dividend that isn't negative loses what can't carry it to the next multiple of the divisor.
Expr Normalizer::quotient(Expr division) {
  Poly dividend = algebra.value(division->arg(0));
  int64_t common = division->arg(1)->signedValue();
  for (const Poly::Part &part : dividend.parts())
    common = std::gcd(common, part.coefficient);
  if (common > 1 && algebra.range(dividend).low >= 0)
    dividend = dividend - llvm::mod(dividend.constant(), common);
  if (std::optional<Poly> exact = dividend.over(division->arg(1)->signedValue()))
    return algebra.toTerm(*exact);
  return terms.remake(division, {algebra.toTerm(dividend), division->arg(1)});
}

Expr Normalizer::normalize(Expr term) {
  bool isPositional = term->uses & (UsesIteration | UsesArgument | UsesBlock);
  if (!isPositional || term->args().empty() || term->is(Opcode::Dot))
    return term;
  llvm::SaveAndRestore keep(terms.origin, term->origin);
  if (term->is(Opcode::Load)) {
    Poly place = algebra.address(term->arg(0)) + static_cast<int64_t>(term->value);
    return terms.make(Opcode::Load, term->width,
                      {algebra.toTerm(place, 64), rewrite(term->arg(1))});
  }
  if (term->is(Opcode::Select) && term->width > 1) {
    // The algebra knows the select that spells an absolute value.
    bool isOpaque =
        term->width != 32 || term->uses & UsesFloat || algebra.congruent(term) == Poly::atom(term);
    return isOpaque ? choices(term) : rewrite(algebra.canonical(term));
  }
  Expr same = terms.remake(term, llvm::map_to_vector(term->args(), std::ref(rewrite)));
  if (isLogic(same))
    return decisions(same);
  if (same->is(Opcode::SDiv) && same->width == 32 && same->arg(1)->is(Opcode::Const))
    same = quotient(same);
  if (same->args().empty() || same->op >= Opcode::FAdd || same->uses & UsesData)
    return same;
  if (same->width == 1 && same->arg(0)->width == 32)
    return same->is(Opcode::SLt) ? inequality(same) : same->is(Opcode::Eq) ? equality(same) : same;
  return same->width >= 32 ? algebra.canonical(same) : same;
}
