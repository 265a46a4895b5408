#include "passes/recovery/prove/FixedSteps.h"

#include "passes/recovery/symbolic/Normal.h"

#include <numeric>

using namespace resass;
using namespace resass::recovery;

static int64_t keysOf(const Visited &step) { return step.product->inputs.front()->terms.width; }

FixedSteps::FixedSteps(Algebra &algebra, const History &history)
    : algebra(algebra), terms(algebra.terms), keys(keysOf(history.steps.front())) {
  auto found = llvm::find_if(history.steps, [](const Visited &step) { return step.repeatedBy; });
  if (found == history.steps.end() || !llvm::isPowerOf2_64(keys))
    declineAt(history.steps.front().product->terms.at(0, 0), "window-shape",
              "The steps make no run of keys, and no loop repeats them.");
  general = &*found;
  period = std::ranges::count(history.steps, general->repeatedBy, &Visited::repeatedBy);
  before = found - history.steps.begin();
}

Poly FixedSteps::firstKeyOf(const History &history, const Visited &step) const {
  if (keysOf(step) != keys)
    declineAt(step.product->terms.at(0, 0), "window-shape", "The loop's steps differ in size.");
  Poly number = 0;
  for (const Visited &other : history.steps) {
    if (other.repeatedBy && (&other < &step || other.repeatedBy == step.repeatedBy))
      number += Poly::atom(other.repeatedBy->iteration);
    if (&other < &step && (!other.repeatedBy || other.repeatedBy == step.repeatedBy))
      number += 1;
  }
  return number * keys;
}

std::optional<FixedSteps::Place> FixedSteps::locate(const Placement &load, std::optional<Poly> unit,
                                                    bool isModel) {
  if (isModel) {
    Poly moving;
    for (const Poly::Part &part : load.origin.parts())
      if (part.monomial.uses() & UsesIteration)
        moving += Poly(part.monomial, part.coefficient);
    if (moving == 0)
      return std::nullopt;
    // A stride that is no constant is most likely counted in elements.
    if (Poly::Part factor = hostFactorOf(moving); !unit)
      unit = factor.monomial.empty()
                 ? factor.coefficient / std::gcd(factor.coefficient / load.bytes, period)
                 : Poly(factor.monomial, load.bytes);
    tensors.push_back({*unit, load.origin - moving});
  }
  std::optional<Place> nearest;
  for (const Place &tensor : tensors) {
    Poly distance = load.origin - tensor.start;
    Poly line = rowNumber({.origin = distance, .stride = tensor.unit});
    if (line * tensor.unit == distance && unit.value_or(tensor.unit) == tensor.unit &&
        (!nearest || line.parts().size() < nearest->start.parts().size()))
      nearest = {tensor.unit, line};
  }
  return nearest;
}

/// The algebra takes whole iterations out of a shifted position. This puts them back.
static Poly withWholeShift(Algebra &algebra, const Poly &line, Expr iteration) {
  int64_t outside = line.coefficient({iteration});
  for (const Poly::Part &part : line.parts())
    if (Expr high = part.monomial.front(); part.monomial.size() == 1 && high->is(Opcode::High) &&
                                           high->uses & UsesIteration &&
                                           outside % part.coefficient == 0) {
      Poly inside =
          algebra.congruent(high->arg(0)) + Poly({iteration}, outside / part.coefficient << 32);
      Expr whole = algebra.terms.remake(high, algebra.toTerm(inside, 64));
      return line - Poly({iteration}, outside) +
             (Poly::atom(whole) - Poly::atom(high)) * part.coefficient;
    }
  return line;
}

/// An iteration is `period` steps. Where that divides its factor, each step moves by a share.
Expr FixedSteps::generalize(const Poly &start) const {
  Expr iteration = general->repeatedBy->iteration;
  Poly step = algebra.congruent(terms.binary(Opcode::AShr, terms.argument(Argument::Key),
                                             terms.constant(llvm::Log2_64(keys)))) -
              before;
  Rewriter rewrite(terms, [&](Expr term) -> Expr {
    if (!(term->uses & UsesIteration))
      return term;
    if (term->width < 32 || term->op >= Opcode::FAdd ||
        (term != iteration && algebra.congruent(term) == Poly::atom(term)))
      return nullptr;
    Poly whole = withWholeShift(algebra, algebra.congruent(term), iteration),
         sum = whole.constant();
    for (const Poly::Part &part : whole.parts()) {
      int64_t shared =
          llvm::is_contained(part.monomial, iteration) ? std::gcd(part.coefficient, period) : 1;
      sum += Poly(part.monomial, part.coefficient / shared).substitute([&](Expr atom) {
        if (atom->is(Opcode::High))
          return algebra.congruent(terms.remake(atom, rewrite(atom->arg(0))));
        if (atom != iteration)
          return atom->uses & UsesIteration ? algebra.congruent(rewrite(atom)) : Poly::atom(atom);
        return shared == period ? step
                                : Poly::atom(terms.binary(Opcode::SDiv, algebra.toTerm(step),
                                                          terms.constant(period / shared)));
      });
    }
    return algebra.toTerm(sum, term->width);
  });
  return rewrite(algebra.toTerm(start));
}

bool FixedSteps::gives(Expr function, const Poly &firstKey, const Poly &start) const {
  Normalizer normal(algebra);
  return algebra.equal(
      normal(replace(terms, function, terms.argument(Argument::Key), algebra.toTerm(firstKey))),
      normal(algebra.toTerm(start)));
}
