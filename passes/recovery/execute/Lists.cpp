#include "passes/recovery/execute/Lists.h"

#include "passes/recovery/symbolic/Conjunction.h"
#include "llvm/ADT/MapVector.h"

using namespace resass::recovery;
using llvm::ArrayRef;

bool resass::recovery::isListWord(Expr term) {
  return term->is(Opcode::Load) && term->width == 32 && !term->value &&
         !(term->arg(0)->uses & (UsesLoad | UsesData | UsesUndefined));
}

static bool mayBePosition(Expr place) {
  return place && place->width == 32 && place->uses & UsesLoad && !(place->uses & UsesData) &&
         place->op < Opcode::FAdd;
}

namespace {

/// A value, and when it holds.
struct Guarded {
  Expr value, holds;
};

} // namespace

/// A word that is read under a condition, or a value that is undefined without one.
static std::optional<Guarded> guardedIn(Terms &terms, Expr term) {
  if (isListWord(term) && !term->arg(1)->isConst(1))
    return Guarded{terms.remake(term, {term->arg(0), terms.truth(true)}), term->arg(1)};
  for (unsigned arm = 1; term->is(Opcode::Select) && arm < 3; ++arm) {
    Expr own = term->arg(arm), holds = arm == 1 ? term->arg(0) : terms.negation(term->arg(0));
    if (term->arg(3 - arm)->is(Opcode::Undefined) ||
        (isListWord(own) && (own->arg(1) == holds || term->arg(3 - arm)->isConst(0))))
      return Guarded{own, holds};
  }
  return std::nullopt;
}

/// `term` without the conditions that `accepts`.
static Expr unguarded(Terms &terms, Expr term, llvm::function_ref<bool(Expr)> accepts) {
  Rewriter rewrite(terms, [&](Expr part) -> Expr {
    if (!(part->uses & UsesLoad) || part->is(Opcode::Dot))
      return part;
    std::optional<Guarded> guarded = part->width == 32 ? guardedIn(terms, part) : std::nullopt;
    return !guarded ? nullptr : accepts(guarded->holds) ? rewrite(guarded->value) : part;
  });
  return rewrite(term);
}

static Poly sumIn(Algebra &algebra, Expr place) {
  return algebra.congruent(unguarded(algebra.terms, place, [](Expr) { return true; }));
}

/// The factors of the words in `sum`, by address.
static std::map<Poly, int64_t> wordsIn(Algebra &algebra, const Poly &sum) {
  std::map<Poly, int64_t> words;
  for (const Poly::Part &part : sum.parts())
    if (part.monomial.size() == 1 && isListWord(part.monomial.front()))
      words[algebra.address(part.monomial.front()->arg(0))] += part.coefficient;
  std::erase_if(words, [](const auto &word) { return !word.second; });
  return words;
}

bool resass::recovery::subtractsListWords(Algebra &algebra, Expr before, Expr after) {
  if (!before || before->uses & UsesData || !mayBePosition(after))
    return false;
  std::map<Poly, int64_t> words = wordsIn(algebra, sumIn(algebra, after));
  return words.size() == 2 && words != wordsIn(algebra, sumIn(algebra, before)) &&
         words.begin()->second == -words.rbegin()->second &&
         (words.begin()->first - words.rbegin()->first).isConstant();
}

Expr resass::recovery::withOneCondition(Algebra &algebra, Comparisons &path, Expr place) {
  if (!mayBePosition(place))
    return place;
  Terms &terms = algebra.terms;
  Poly sum = sumIn(algebra, place);
  if (wordsIn(algebra, sum).empty())
    return place;
  llvm::SetVector<Expr> conditions;
  unguarded(terms, place, [&](Expr holds) { return conditions.insert(holds), true; });
  // What is multiplied by zero doesn't count.
  for (Expr condition : llvm::to_vector(conditions)) {
    auto isOther = [&](Expr holds) { return holds != condition && conditions.contains(holds); };
    if (algebra.congruent(unguarded(terms, place, isOther)) == sum)
      conditions.remove(condition);
  }
  Expr needed = terms.truth(true);
  for (Expr condition : conditions)
    needed = path.proves(terms.truth(true), condition) ? needed : terms.both(needed, condition);
  // As polynomials, the conditions also hold for the iteration before the first.
  Conjunction bounds = toConjunction(algebra, needed);
  needed = terms.truth(true);
  for (const auto &[variable, constant] : bounds.inequalities)
    needed =
        terms.both(needed, terms.less(terms.constant(-1), algebra.toTerm(variable + constant)));
  for (Expr other : bounds.others)
    needed = terms.both(needed, other);
  return terms.select(needed, algebra.toTerm(sum), terms.leaf(Opcode::Undefined, 0));
}

/// The parts of a conjunction that hold whatever a list's words are.
static Expr withoutPositions(Terms &terms, Expr condition) {
  if (condition->is(Opcode::And))
    return terms.both(withoutPositions(terms, condition->arg(0)),
                      withoutPositions(terms, condition->arg(1)));
  if (Expr either = negated(condition); either && either->is(Opcode::Or))
    return withoutPositions(
        terms, terms.both(terms.negation(either->arg(0)), terms.negation(either->arg(1))));
  return unguarded(terms, condition, [](Expr) { return true; }) == condition ? condition
                                                                             : terms.truth(true);
}

std::pair<Expr, Expr> resass::recovery::withKnownWords(Algebra &algebra, Comparisons &path,
                                                       Expr enabled, Expr address) {
  Terms &terms = algebra.terms;
  Expr given = withoutPositions(terms, enabled);
  auto plain = [&](Expr term) {
    return unguarded(terms, term, [&](Expr holds) { return path.proves(given, holds); });
  };
  auto withSums = Rewriter::bottomUp(terms, [&](Expr part) {
    bool isSum = part->is(Opcode::Add) || part->is(Opcode::Mul);
    return isSum && part->width == 32 && part->uses & UsesLoad ? algebra.canonical(part) : part;
  });
  return {withSums(plain(enabled)), withSums(plain(address))};
}

Expr resass::recovery::withKnownSign(Algebra &algebra, Expr term) {
  auto isPosition = [&](Expr word) {
    return word->width == 32 && !(word->uses & (UsesData | UsesUndefined | UsesFloat)) &&
           algebra.rangeAtAnySize(algebra.congruent(word)).within(0, INT32_MAX);
  };
  bool shifts = (term->is(Opcode::AShr) || term->is(Opcode::LShr)) && term->arg(1)->isConst(31);
  if ((shifts || (term->is(Opcode::SLt) && term->arg(1)->isConst(0))) && isPosition(term->arg(0)))
    return algebra.terms.constant(0, term->width);
  if (term->is(Opcode::SLt) && term->arg(0)->isConst(UINT32_MAX) && isPosition(term->arg(1)))
    return algebra.terms.truth(true);
  return term;
}

bool resass::recovery::scalesByHugeBlock(Expr term) {
  return term->is(Opcode::Shl) && isListWord(term->arg(0)) && term->arg(1)->is(Opcode::Const) &&
         term->arg(1)->value >= llvm::Log2_64(Algebra::passLimit);
}

Expr resass::recovery::sealedPosition(Algebra &algebra, Expr product) {
  Terms &terms = algebra.terms;
  Expr word = product->arg(0);
  word = terms.remake(word, {algebra.toTerm(algebra.address(word->arg(0)), 64), word->arg(1)});
  return terms.seal(terms.remake(product, {word, product->arg(1)}));
}

bool resass::recovery::areInPhase(Algebra &algebra, ArrayRef<Expr> before, ArrayRef<Expr> after) {
  llvm::DenseSet<std::pair<Expr, Expr>> seen;
  return llvm::all_of_zip(before, after, [&](Expr old, Expr own) {
    if (!old || old->width != 32 || old->uses & UsesData || !mayBePosition(own) ||
        !seen.insert({old, own}).second)
      return true;
    Poly step = sumIn(algebra, own) - sumIn(algebra, old);
    return wordsIn(algebra, step).empty() || !step.constant();
  });
}

/// What a place holds `count` iterations after `first`, if it holds `second` after one.
static std::optional<Poly> progression(Algebra &algebra, const Poly &first, const Poly &second,
                                       const Poly &count) {
  std::map<Poly, int64_t> step = wordsIn(algebra, second - first), old = wordsIn(algebra, first);
  if (step.size() < 2)
    return std::nullopt;
  Poly bytes = step.rbegin()->first - (old.empty() ? step.begin()->first : old.rbegin()->first);
  if (!bytes.isConstant() || bytes.constant() <= 0)
    return std::nullopt;
  auto wordAt = [&](const Poly &address) {
    Terms &terms = algebra.terms;
    return Poly::atom(
        terms.make(Opcode::Load, 32, {algebra.toTerm(address, 64), terms.truth(true)}));
  };
  // Each last word of the step has come in place of one that lies so many bytes before it.
  Poly sum = first, lowest = step.begin()->first;
  while (!step.empty()) {
    auto [address, factor] = *step.rbegin();
    step.erase(address);
    Poly earlier = address - bytes;
    if (!(earlier - lowest).isConstant() || (factor && (earlier - lowest).constant() < 0))
      return std::nullopt;
    if (factor) {
      step[earlier] += factor;
      sum += (wordAt(earlier + bytes * count) - wordAt(earlier)) * factor;
    }
  }
  return sum;
}

static Guarded partsOf(Terms &terms, Expr place) {
  return guardedIn(terms, place).value_or(Guarded{place, terms.truth(true)});
}

ListPositions::ListPositions(Algebra &algebra, Expr iteration, std::vector<Expr> &before,
                             std::vector<Expr> &after, size_t count)
    : algebra(algebra), terms(algebra.terms), iteration(iteration) {
  llvm::MapVector<std::pair<Expr, Expr>, std::vector<size_t>> alike;
  for (size_t place = 0; place < count; ++place)
    if (Expr old = before[place], own = after[place];
        old && old != own && old->width == 32 && !(old->uses & UsesData) && mayBePosition(own))
      alike[{old, own}].push_back(place);
  for (auto &[contents, places] : alike) {
    Guarded first = partsOf(terms, contents.first), second = partsOf(terms, contents.second);
    std::optional<Poly> sum = progression(algebra, algebra.congruent(first.value),
                                          algebra.congruent(second.value), Poly::atom(iteration));
    if (!sum)
      continue;
    for (size_t place : places)
      before[place] = after[place] = nullptr;
    positions.push_back({std::move(places), algebra.toTerm(*sum), terms.truth(true), first.holds});
  }
}

Expr ListPositions::at(Expr term, const Poly &number) const {
  return replace(terms, term, iteration, algebra.toTerm(number));
}

std::vector<Expr> ListPositions::addTo(std::vector<Expr> guess) const {
  for (const Position &position : positions) {
    Expr content = terms.select(position.holds, position.value, terms.leaf(Opcode::Undefined, 0));
    for (size_t place : position.places)
      guess[place] = content;
  }
  return guess;
}

bool ListPositions::holdsFor(ArrayRef<Expr> next, Comparisons &onEntry, Comparisons &onRepeat) {
  Poly current = Poly::atom(iteration);
  bool holds = true;
  for (Position &position : positions) {
    Expr content = next[position.places.front()];
    Guarded following = partsOf(terms, content);
    if (llvm::any_of(position.places, [&](size_t place) { return next[place] != content; }) ||
        algebra.congruent(following.value) != algebra.congruent(at(position.value, current + 1)))
      return false;
    if (!onRepeat.proves(at(position.holds, current + 1), following.holds) ||
        !onEntry.proves(at(position.holds, 0), position.holdsFirst)) {
      position.holds = at(following.holds, current - 1);
      holds = false;
    }
  }
  return holds;
}
