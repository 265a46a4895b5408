#include "passes/recovery/prove/softmax/EmptyRows.h"

#include "passes/recovery/prove/scores/Reals.h"
#include "passes/recovery/symbolic/Rewrite.h"
#include "llvm/ADT/SmallVectorExtras.h"

using namespace resass;
using namespace resass::recovery;

namespace {
/// What a term is while the sums are zero, unless it is NaN.
enum class Extreme : uint8_t { Unknown, Zero, Infinite, NaN };
} // namespace

static Extreme extremeOf(Terms &terms, Expr term, llvm::DenseMap<Expr, Extreme> &known) {
  using enum Extreme;
  if (term == terms.argument(Argument::Sum) || term == terms.argument(Argument::Output))
    return Zero;
  if (known.contains(term) || !(term->uses & UsesArgument))
    return known.lookup(term);
  auto parts =
      llvm::map_to_vector(term->args(), [&](Expr part) { return extremeOf(terms, part, known); });
  auto has = [&](Extreme wanted) { return llvm::is_contained(parts, wanted); };
  Extreme result = Unknown;
  if (term->is(Opcode::Select) && parts[1] == parts[2])
    result = parts[1];
  else if (term->is(Opcode::FNarrow) || term->is(Opcode::FWiden))
    result = parts[0];
  else if (term->is(Opcode::FApprox) && term->value >> variantShift == rcpVariant && has(Zero))
    result = Infinite;
  else if (term->is(Opcode::FMul))
    result = has(Zero) && has(Infinite) ? NaN : std::max(parts[0], parts[1]);
  return known[term] = result;
}

Expr recovery::withSpoiledSums(Terms &terms, Expr function, Expr takesSteps, Expr initialSum) {
  constexpr uint32_t quietNaN = 0x7fffffff;
  // The usual O / l needs no help.
  llvm::DenseMap<Expr, Extreme> known;
  if (initialSum->isConst(0) && extremeOf(terms, function, known) == Extreme::NaN)
    return function;
  Expr hasKey =
      terms.make(Opcode::FCmp, 1, {terms.argument(Argument::Max), terms.constant(minusInfinity)},
                 unorderedNotEqual << variantShift);
  Expr isSpoiled = terms.both(takesSteps, terms.negation(hasKey));
  for (Argument name : {Argument::Sum, Argument::Output}) {
    Expr sum = terms.argument(name);
    function =
        replace(terms, function, sum, terms.select(isSpoiled, terms.constant(quietNaN), sum));
  }
  return function;
}
