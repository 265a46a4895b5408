#include "passes/recovery/execute/Induction.h"

#include "passes/recovery/execute/HalfSums.h"
#include "passes/recovery/execute/PagedPointers.h"
#include "passes/recovery/symbolic/Flags.h"
#include "passes/recovery/symbolic/Rewrite.h"
#include "llvm/ADT/STLExtras.h"

using namespace resass::recovery;

static Rewriter replacingIteration(Terms &terms, Expr iteration, Expr value) {
  return {terms, [=](Expr part) -> Expr {
            return part == iteration ? value : part->uses & UsesIteration ? nullptr : part;
          }};
}

Hypothesis::Hypothesis(Algebra &algebra, std::vector<CarriedValue> &carried, Expr iteration,
                       std::vector<Expr> before, std::vector<Expr> entry, Prover prover)
    : algebra(algebra), terms(algebra.terms), carried(carried), iteration(iteration),
      before(std::move(before)), entry(std::move(entry)), claims(this->entry.size()),
      prover(std::move(prover)), refined(this->prover ? claims.size() : 0),
      toNext(replacingIteration(terms, iteration,
                                terms.binary(Opcode::Add, iteration, terms.constant(1)))),
      toPrevious(replacingIteration(terms, iteration,
                                    terms.binary(Opcode::Add, iteration, terms.constant(-1)))),
      toPrologue(replacingIteration(terms, iteration, terms.constant(-1))),
      withPlainAddresses(terms, [this](Expr part) -> Expr {
        if (!(part->uses & UsesLoad) || part->uses & (UsesData | UsesUndefined))
          return part;
        if (!part->is(Opcode::Load))
          return nullptr;
        Expr address = this->algebra.toTerm(this->algebra.address(part->arg(0)), 64);
        return terms.remake(part, {address, part->arg(1)});
      }) {
  this->before.resize(this->entry.size());
}

Expr Hypothesis::symbol(Expr before, Expr entry) {
  carried.push_back({iteration, prover ? before : entry, nullptr});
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
  if (entry->width == 64)
    if (auto paged = pagedProgression(algebra, before, entry, Poly::atom(iteration) + !prover))
      return algebra.toTerm(*paged, 64);
  Poly step = algebra.congruent(entry) - algebra.congruent(before);
  Expr count = entry->width == 64 ? terms.make(Opcode::SExt, 64, iteration) : iteration;
  terms.origin = entry->origin;
  return terms.binary(Opcode::Add, prover ? before : entry,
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
  if (before && isRoundedPair(entry))
    return roundedPair(terms, [&](unsigned half) {
      return symbol(unrounded(terms, before, half), unrounded(terms, entry, half));
    });
  if (!before || (entry->uses & UsesDot))
    return symbol(before, entry);
  if (!prover && isStructural(entry) && sameOperation(before, entry) && entry->count) {
    llvm::SmallVector<Expr, 3> args;
    for (auto [old, current] : llvm::zip(before->args(), entry->args()))
      args.push_back(old->width == current->width ? extrapolate(old, current)
                                                  : symbol(old, current));
    return terms.remake(entry, args);
  }
  if (!isIndex(entry) || before->width != entry->width || before->uses & (UsesData | UsesUndefined))
    return symbol(before, entry);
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
    if (!(prover ? old : current) || claim == Claim::Regular) {
      guesses.push_back((prover ? old : current) ? extrapolate(old, current) : nullptr);
      continue;
    }
    if (claim == Claim::Carries || claim == Claim::Left) {
      Expr own = refined[guesses.size()];
      guesses.push_back(claim == Claim::Left ? toPrevious(own) : own);
      continue;
    }
    if (claim == Claim::Flag || claim == Claim::Flags) {
      Expr conditions = toPrevious(refined[guesses.size()]);
      guesses.push_back(claim == Claim::Flag ? flagWord(terms, conditions)
                                             : wordOfFlags(terms, conditions->args()));
      continue;
    }
    Expr &shared = symbols[{old, current}];
    shared = shared && claim == Claim::SharedSymbol ? shared : symbol(old, current);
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
    holds = !(next->uses & UsesData) && algebra.equal(toNext(guess), next);
  } else if (guess->count && (isStructural(guess) || isRoundedSum(guess)) &&
             sameOperation(guess, next)) {
    holds = llvm::all_of_zip(guess->args(), next->args(),
                             [&](Expr part, Expr following) { return leadsTo(part, following); });
  }
  return checked[{guess, next}] = holds;
}

/// Each thread has conditions of its own, so this spares the prover where it can.
bool Hypothesis::areEquivalent(Expr a, Expr b) {
  if (a->op == b->op && (a->is(Opcode::And) || a->is(Opcode::Or)))
    for (unsigned i : {0, 1})
      for (unsigned j : {0, 1})
        if (a->arg(i) == b->arg(j) && isSameOnEntry(a->arg(1 - i), b->arg(1 - j)))
          return true;
  // What two instructions give is taken to differ if it did in the first threads that were tried.
  constexpr int mostFailures = 2;
  int &failures = failuresByOrigin[{a->origin, b->origin}];
  if (failures == mostFailures)
    return false;
  bool holds = prover(a, b);
  failures = holds || failures < 0 ? -1 : failures + 1;
  return holds;
}

/// Whether two reads' addresses are one function of words that are the same on entry, if the reads
/// are made.
bool Hypothesis::differInWordsAlone(Expr a, Expr b) {
  auto addressOf = [&](Expr read) {
    return algebra.address(read->arg(0)).substitute([&](Expr word) {
      for (unsigned arm = 1; word->is(Opcode::Select) && arm < 3; ++arm)
        if (Expr chooses = arm == 1 ? word->arg(0) : terms.negation(word->arg(0));
            word->arg(arm)->is(Opcode::Load) &&
            isSameOnEntry(terms.both(read->arg(1), chooses), read->arg(1)))
          return algebra.congruent(word->arg(arm));
      return Poly::atom(word);
    });
  };
  Poly wanted = addressOf(b);
  return wanted == addressOf(a).substitute([&](Expr word) {
    for (const Poly::Part &part : wanted.parts())
      for (Expr other : part.monomial)
        if (word->is(Opcode::Load) && other->is(Opcode::Load) && isSameOnEntry(word, other))
          return Poly::atom(other);
    return Poly::atom(word);
  });
}

bool Hypothesis::isSameOnEntry(Expr a, Expr b) {
  if (a == b || a->width != b->width)
    return a == b;
  if (auto known = compared.find({a, b}); known != compared.end())
    return known->second;
  bool holds = false;
  if (a->width == 1)
    holds = areEquivalent(a, b);
  else if ((isIndex(a) || isIndex(b)) && algebra.equal(a, b))
    holds = true;
  else if (a->is(Opcode::Load) && sameOperation(a, b))
    holds = (isSameOnEntry(a->arg(0), b->arg(0)) ||
             (a->arg(0)->uses & UsesLoad && differInWordsAlone(a, b))) &&
            isSameOnEntry(a->arg(1), b->arg(1));
  else if (a->count && sameOperation(a, b) && (!isIndex(a) || a->uses & UsesLoad))
    holds =
        llvm::all_of_zip(a->args(), b->args(), [&](Expr x, Expr y) { return isSameOnEntry(x, y); });
  return compared[{a, b}] = holds;
}

/// The upper half of a wide counter moves by carries, each H(next) - H(current), which add up to
/// H(current) - H(first). Null if the step from `guess` to `next` isn't that plus a constant one.
Expr Hypothesis::withCarries(Expr first, Expr guess, Expr next) {
  if (guess->width != 32 || !isIndex(guess) || !isIndex(next))
    return nullptr;
  Poly step = (algebra.congruent(next) - algebra.congruent(guess)).asWord();
  for (const Poly::Part &part : step.parts()) {
    Expr sum = algebra.toTerm(Poly(part.monomial, -part.coefficient));
    Poly rest = (step - algebra.congruent(toNext(sum)) + algebra.congruent(sum)).asWord();
    if (sum->uses & UsesIteration && rest.isConstant())
      return algebra.toTerm(algebra.congruent(first) + algebra.congruent(sum) -
                            algebra.congruent(toPrologue(toNext(sum))) +
                            rest * Poly::atom(iteration));
  }
  return nullptr;
}

/// Whether a place's `first` content is what an iteration before the first would have `left` there.
bool Hypothesis::primes(Expr left, Expr first) {
  return !((left->uses | first->uses) & (UsesData | UsesUndefined)) &&
         isSameOnEntry(toPrologue(left), first);
}

/// If `word` is that of a copy which may not have been made: the same, but undefined in that case.
static Expr withoutStale(Terms &terms, Expr word) {
  if (!word->is(Opcode::Select))
    return nullptr;
  for (unsigned arm : {1, 2}) {
    Expr made = arm == 1 ? word->arg(0) : terms.negation(word->arg(0));
    if (Expr load = word->arg(arm);
        load->is(Opcode::Load) && word->arg(3 - arm)->uses & (UsesData | UsesUndefined))
      return terms.select(made, load, terms.leaf(Opcode::Undefined, 0));
  }
  return nullptr;
}

/// As much of `left` as the place held on entry too, or null. The rest of a word may be stale.
Expr Hypothesis::partsLeft(Expr left, Expr first) {
  if (primes(left, first))
    return left;
  // An offset without a sign wraps before the first iteration. Its polynomial goes on evenly.
  if (Expr plain = withPlainAddresses(left); plain != left && primes(plain, first))
    return plain;
  if (Expr own = withoutStale(terms, left), initial = withoutStale(terms, first); own && initial) {
    auto isCopied = [](Expr arm) { return arm->is(Opcode::Load); };
    auto copyIn = [&](Expr word) { return *llvm::find_if(word->args(), isCopied); };
    if (primes(whenItGives(terms, own, isCopied), whenItGives(terms, initial, isCopied)) &&
        primes(copyIn(own), copyIn(initial)))
      return own;
  }
  if (!left->is(Opcode::Pack) || left->width != 32 || left->uses & UsesDot)
    return nullptr;
  Expr low =
      left->arg(0)->uses & UsesLoad ? partsLeft(left->arg(0), terms.half(first, 0)) : nullptr;
  return low ? terms.pack(low, terms.undefined(Undefined::Register, 16)) : nullptr;
}

bool Hypothesis::leaves(Expr claimed, Expr next) {
  if (next == claimed || withPlainAddresses(next) == claimed ||
      withoutStale(terms, next) == claimed)
    return true;
  return claimed->is(Opcode::Pack) && claimed->arg(1)->is(Opcode::Undefined) &&
         leaves(claimed->arg(0), terms.half(next, 0));
}

/// For a word of saved predicates, a list of what each bit is after the general iteration. Null for
/// other words.
Expr Hypothesis::flagsLeft(Expr left, Expr first) {
  if (left->width != 32 || !(left->is(Opcode::Or) || left->is(Opcode::And)))
    return nullptr;
  llvm::SmallVector<Expr, 32> bits;
  bool holdsCondition = false;
  for (unsigned i = 0; i < 32; ++i) {
    Expr bit = flagOf(terms, left, i), initial = flagOf(terms, first, i);
    // A bit that isn't a condition of its own may be the one that the iteration found there.
    if (!bit || !initial)
      bit = initial;
    else if (!primes(bit, initial))
      bit = nullptr;
    // In some threads all conditions are decided, and only the unwritten bits tell of flags.
    holdsCondition |= bit && (!bit->is(Opcode::Const) || first->uses & UsesUndefined);
    bits.push_back(bit ? bit : terms.undefined(Undefined::Register, 1));
  }
  return holdsCondition ? terms.make(Opcode::List, 0, bits) : nullptr;
}

bool Hypothesis::confirms(size_t place, Expr next) {
  switch (claims[place]) {
  case Claim::Left:
    return leaves(refined[place], next);
  case Claim::Flag:
    return soleFlag(terms, next) == refined[place];
  case Claim::Flags:
    return llvm::all_of(llvm::enumerate(refined[place]->args()), [&](auto bit) {
      return bit.value()->is(Opcode::Undefined) || bit.value() == flagOf(terms, next, bit.index());
    });
  default:
    return leadsTo(guesses[place], next);
  }
}

/// Makes a claim that says more than a symbol would, if the iteration's result suggests one.
bool Hypothesis::refine(size_t place, Expr next) {
  auto adopt = [&](Claim claim, Expr content) {
    if (content)
      claims[place] = claim, refined[place] = content;
    return content != nullptr;
  };
  Expr first = before[place];
  Claim old = claims[place];
  if (old == Claim::Regular && !guesses[place]->is(Opcode::Carried) &&
      adopt(Claim::Carries, withCarries(first, guesses[place], next)))
    return true;
  if (adopt(Claim::Left, partsLeft(next, first)))
    return true;
  if (old >= Claim::Flag)
    return false;
  if (Expr flag = soleFlag(terms, next), initial = soleFlag(terms, first); flag && initial)
    return primes(flag, initial) && adopt(Claim::Flag, flag);
  return adopt(Claim::Flags, flagsLeft(next, first));
}

bool Hypothesis::holdsFor(llvm::ArrayRef<Expr> next) {
  bool holds = true;
  for (auto [i, guess, following, claim] : llvm::enumerate(guesses, next, claims)) {
    // A place that is unwritten at the head stays undefined there, whatever the loop puts in it.
    if (!guess)
      continue;
    bool confirmed = confirms(i, following);
    if (prover && (!confirmed || guess->is(Opcode::Carried)) && refine(i, following)) {
      holds = false;
    } else if (!confirmed) {
      claim = claim < Claim::SharedSymbol ? Claim::SharedSymbol : Claim::OwnSymbol;
      holds = false;
    }
  }
  return holds;
}
