#include "passes/recovery/symbolic/Conjunction.h"

#include "passes/recovery/symbolic/Normal.h"
#include "passes/recovery/symbolic/Rewrite.h"
#include "llvm/ADT/STLExtras.h"

using namespace resass;
using namespace resass::recovery;

static void addInequality(Algebra &algebra, const Poly &poly, const Poly *whole, Conjunction &out) {
  for (const Poly::Part &part : poly.parts()) {
    Expr atom = part.monomial.front();
    if (!whole || part.monomial.size() != 1 ||
        !atom->is(part.coefficient > 0 ? Opcode::SMin : Opcode::SMax) ||
        whole->coefficient(part.monomial))
      continue;
    for (Expr operand : atom->args())
      addInequality(algebra, poly + (algebra.value(operand) - Poly::atom(atom)) * part.coefficient,
                    whole, out);
    return;
  }
  int64_t &bound =
      out.inequalities.try_emplace(poly.withoutConstant(), poly.constant()).first->second;
  bound = std::min(bound, poly.constant());
}

/// The comparisons, or their negations, that together are `condition`. Empty if there are none.
static llvm::SmallVector<Expr> conjuncts(Terms &terms, Expr condition) {
  llvm::SmallVector<Expr> implied;
  Expr all = terms.truth(true);
  for (Expr comparison : comparisonsOf(condition))
    for (Expr literal : {comparison, terms.negation(comparison)})
      if (isTautology(terms.either(terms.negation(condition), literal)))
        all = terms.both(all, implied.emplace_back(literal));
  if (!isTautology(terms.either(terms.negation(all), condition)))
    implied.clear();
  return implied;
}

static void addCondition(Algebra &algebra, Expr condition, bool holds, const Poly *whole,
                         Conjunction &out) {
  if (condition->isConst(holds))
    return;
  if (Expr positive = negated(condition))
    return addCondition(algebra, positive, !holds, whole, out);
  if (condition->is(holds ? Opcode::And : Opcode::Or)) {
    for (Expr part : condition->args())
      addCondition(algebra, part, holds, whole, out);
  } else if (condition->is(Opcode::SLt) && condition->arg(0)->width == 32) {
    Poly excess = algebra.value(condition->arg(0)) - algebra.value(condition->arg(1));
    addInequality(algebra, holds ? -1 - excess : excess, whole, out);
  } else {
    // A predicate that was written under another one is a select.
    Expr wanted = holds ? condition : algebra.terms.negation(condition);
    llvm::SmallVector<Expr> parts;
    if (condition->is(Opcode::Select))
      parts = conjuncts(algebra.terms, wanted);
    for (Expr part : parts)
      addCondition(algebra, part, true, whole, out);
    if (parts.empty())
      out.others.insert(wanted);
  }
}

Conjunction recovery::toConjunction(Algebra &algebra, Expr condition, const Poly *whole) {
  Conjunction result;
  addCondition(algebra, condition, true, whole, result);
  // A compiler may join two tests as `a && (a ? c : 0) < n`.
  for (const Poly &poly : llvm::make_first_range(result.inequalities))
    for (const Poly::Part &part : poly.parts()) {
      Expr atom = part.monomial.front();
      if (!atom->is(Opcode::Select) || !atom->arg(1)->is(Opcode::Const))
        continue;
      Conjunction both = result;
      addCondition(algebra, atom->arg(0), true, whole, both);
      Expr plainer =
          both == result ? replace(algebra.terms, condition, atom, atom->arg(1)) : condition;
      if (plainer != condition)
        return toConjunction(algebra, plainer, whole);
    }
  return result;
}

Expr recovery::countWithin(Algebra &algebra, const Poly &limit, int64_t step) {
  Terms &terms = algebra.terms;
  Expr dividend = algebra.toTerm(limit + step);
  return step == 1 ? dividend : terms.binary(Opcode::SDiv, dividend, terms.constant(step));
}

/// One bit for each outcome of the comparisons in `variables`, to which it adds new ones.
static std::optional<uint64_t> truthTable(Expr condition, llvm::SmallVector<Expr> &variables) {
  static constexpr std::array<uint64_t, 6> columns = {0xaaaaaaaaaaaaaaaa, 0xcccccccccccccccc,
                                                      0xf0f0f0f0f0f0f0f0, 0xff00ff00ff00ff00,
                                                      0xffff0000ffff0000, 0xffffffff00000000};
  if (condition->is(Opcode::Const))
    return -condition->value;
  if (!isLogic(condition)) {
    size_t index = llvm::find(variables, condition) - variables.begin();
    if (index == variables.size())
      variables.push_back(condition);
    return index < columns.size() ? std::optional(columns[index]) : std::nullopt;
  }
  llvm::SmallVector<uint64_t, 3> tables;
  for (Expr operand : condition->args()) {
    std::optional<uint64_t> table = truthTable(operand, variables);
    if (!table)
      return std::nullopt;
    tables.push_back(*table);
  }
  if (condition->is(Opcode::Select))
    return (tables[0] & tables[1]) | (~tables[0] & tables[2]);
  return condition->is(Opcode::And)  ? tables[0] & tables[1]
         : condition->is(Opcode::Or) ? tables[0] | tables[1]
                                     : tables[0] ^ tables[1];
}

bool recovery::isTautology(Expr condition) {
  llvm::SmallVector<Expr> variables;
  return truthTable(condition, variables) == ~uint64_t{0};
}

Expr recovery::joinAdjacent(Algebra &algebra, Expr a, Expr b) {
  Terms &terms = algebra.terms;
  for (auto [first, second] : {std::pair(a, b), std::pair(b, a)})
    for (Expr comparison : comparisonsOf(second))
      for (bool holds : {true, false}) {
        if (!replace(terms, second, comparison, terms.truth(!holds))->isConst(0))
          continue;
        Expr whole = replace(terms, second, comparison, terms.truth(holds));
        Expr rest = terms.both(whole, holds ? terms.negation(comparison) : comparison);
        if (toConjunction(algebra, rest) == toConjunction(algebra, first))
          return whole;
      }
  return nullptr;
}
