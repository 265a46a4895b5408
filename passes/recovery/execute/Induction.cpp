#include "passes/recovery/execute/Induction.h"

#include "passes/recovery/symbolic/Rewrite.h"
#include "llvm/ADT/STLExtras.h"

using namespace resass::recovery;

Hypothesis::Hypothesis(Algebra &algebra, std::vector<CarriedValue> &carried, Expr iteration,
                       std::vector<Expr> before, std::vector<Expr> entry)
    : algebra(algebra), terms(algebra.terms), carried(carried), iteration(iteration),
      before(std::move(before)), entry(std::move(entry)), claims(this->entry.size()) {
  this->before.resize(this->entry.size());
}

Expr Hypothesis::symbol(Expr entry) {
  carried.push_back({iteration, entry, nullptr});
  terms.origin = entry->origin;
  return terms.leaf(Opcode::Carried, carried.size() - 1, entry->width);
}

/// Whether `term` is taken apart, so that the indices within it can advance separately.
static bool isStructural(Expr term) {
  return term->width == 1 || term->is(Opcode::Load) || term->is(Opcode::Select) ||
         (term->is(Opcode::Pack) && term->width == 32);
}

static bool isIndex(Expr term) {
  return term->width >= 32 && !(term->uses & (UsesData | UsesUndefined)) && !isStructural(term);
}

static bool sameOperation(Expr a, Expr b) {
  return a->op == b->op && a->width == b->width && a->value == b->value && a->count == b->count;
}

Expr Hypothesis::progression(Expr before, Expr entry) {
  Poly step = algebra.congruent(entry) - algebra.congruent(before);
  Expr count = entry->width == 64 ? terms.make(Opcode::SExt, 64, iteration) : iteration;
  terms.origin = entry->origin;
  return terms.binary(Opcode::Add, entry,
                      terms.binary(Opcode::Mul, count, algebra.toTerm(step, entry->width)));
}

/// The upper half of a pointer advances by the carry of the lower half, which is in another place.
Expr Hypothesis::upperHalfOfPointer(Expr before, Expr entry) {
  auto carries = [](const Poly &step) {
    return llvm::count_if(step.parts(), [](const Poly::Part &part) {
      return llvm::any_of(part.monomial, [](Expr atom) { return atom->is(Opcode::High); });
    });
  };
  Poly step = (algebra.congruent(entry) - algebra.congruent(before)).asWord();
  for (const Poly::Part &part : step.parts()) {
    if (part.monomial.size() != 1 || !part.monomial.front()->is(Opcode::High))
      continue;
    auto found = lowerHalves.find(algebra.congruent(part.monomial.front()->arg(0)));
    if (found == lowerHalves.end())
      continue;
    Expr from = terms.pack(found->second.first, before),
         to = terms.pack(found->second.second, entry);
    if (carries(algebra.address(to) - algebra.address(from)) < carries(step))
      return terms.half(progression(from, to), 1);
  }
  return nullptr;
}

Expr Hypothesis::extrapolateAnew(Expr before, Expr entry) {
  if (!before || (entry->uses & UsesDot))
    return symbol(entry);
  if (isStructural(entry) && sameOperation(before, entry) && entry->count) {
    llvm::SmallVector<Expr, 3> args;
    for (auto [old, current] : llvm::zip(before->args(), entry->args()))
      args.push_back(old->width == current->width ? extrapolate(old, current) : symbol(current));
    return terms.remake(entry, args);
  }
  if (!isIndex(entry) || before->uses & (UsesData | UsesUndefined))
    return symbol(entry);
  Expr upper = entry->width == 32 ? upperHalfOfPointer(before, entry) : nullptr;
  return upper ? upper : progression(before, entry);
}

Expr Hypothesis::extrapolate(Expr before, Expr entry) {
  if (before == entry)
    return entry;
  if (Expr known = extrapolated.lookup({before, entry}))
    return known;
  Expr result = extrapolateAnew(before, entry);
  return extrapolated[{before, entry}] = result;
}

std::vector<Expr> Hypothesis::guess() {
  extrapolated.clear();
  checked.clear();
  for (auto [old, current] : llvm::zip(before, entry))
    if (old && old != current && current->width == 32 && isIndex(current) && isIndex(old))
      lowerHalves.try_emplace(algebra.congruent(current), old, current);

  llvm::DenseMap<std::pair<Expr, Expr>, Expr> symbols;
  guesses.clear();
  for (auto [old, current, claim] : llvm::zip(before, entry, claims)) {
    if (!current || claim == Claim::Regular) {
      guesses.push_back(current ? extrapolate(old, current) : nullptr);
      continue;
    }
    Expr &shared = symbols[{old, current}];
    shared = shared && claim == Claim::SharedSymbol ? shared : symbol(current);
    guesses.push_back(shared);
  }
  return guesses;
}

bool Hypothesis::leadsTo(Expr guess, Expr next) {
  if (guess->is(Opcode::Carried) && carried[guess->value].iteration == iteration) {
    Expr &bound = carried[guess->value].next;
    bound = bound ? bound : next;
    return bound == next;
  }
  if (guess->width != next->width)
    return false;
  if (guess == next && guess->id < iteration->id)
    return true;
  if (auto known = checked.find({guess, next}); known != checked.end())
    return known->second;
  bool holds = false;
  if (isIndex(guess)) {
    Expr advanced =
        replace(terms, guess, iteration, terms.binary(Opcode::Add, iteration, terms.constant(1)));
    holds = !(next->uses & UsesData) && algebra.equal(advanced, next);
  } else if (guess->count && isStructural(guess) && sameOperation(guess, next)) {
    holds = llvm::all_of_zip(guess->args(), next->args(),
                             [&](Expr part, Expr following) { return leadsTo(part, following); });
  }
  return checked[{guess, next}] = holds;
}

bool Hypothesis::holdsFor(llvm::ArrayRef<Expr> next) {
  bool holds = true;
  for (auto [guess, following, claim] : llvm::zip(guesses, next, claims)) {
    // A place that is unwritten at the head stays undefined there, whatever the loop puts in it.
    if (!guess || leadsTo(guess, following))
      continue;
    claim = claim == Claim::Regular ? Claim::SharedSymbol : Claim::OwnSymbol;
    holds = false;
  }
  return holds;
}
