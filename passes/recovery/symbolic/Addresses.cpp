// 64-bit addresses: removes the traces of their having been computed in two halves.

#include "passes/recovery/symbolic/Algebra.h"
#include "passes/recovery/symbolic/Rewrite.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace resass::recovery;

static constexpr int64_t upperUnit = int64_t{1} << 32;
static constexpr unsigned maxCaseDepth = 6;

static bool inUpperWord(const Poly::Part &part) { return part.coefficient % upperUnit == 0; }

/// A select among the atoms of `monomial`, or inside one of its upper words.
static Expr findSelect(Algebra &algebra, const Monomial &monomial) {
  for (Expr atom : monomial) {
    if (atom->is(Opcode::Select))
      return atom;
    if (atom->is(Opcode::High))
      for (const Poly::Part &part : algebra.congruent(atom->arg(0)).parts())
        if (Expr found = findSelect(algebra, part.monomial))
          return found;
  }
  return nullptr;
}

/// Whether `word` is a number less a quotient times a divisor.
static bool isRemainder(const Poly &word) {
  return word.parts().size() == 2 && !word.constant() &&
         llvm::all_of(word.parts(), [](const Poly::Part &part) {
           return part.coefficient == -1
                      ? part.monomial.size() == 2 && part.monomial.uses() & UsesFloat
                      : part.coefficient == 1 && part.monomial.size() == 1;
         });
}

/// The upper words of P and of -1 - P are complements. Where both occur, one is enough.
Poly Algebra::withoutComplements(const Poly &address) {
  std::set<Expr, ById> uppers;
  for (const Poly::Part &part : llvm::make_filter_range(address.parts(), inUpperWord))
    llvm::copy_if(part.monomial, std::inserter(uppers, uppers.end()),
                  [](Expr atom) { return atom->is(Opcode::High); });
  if (uppers.size() < 2)
    return address;
  return address.substitute([&](Expr atom) -> std::optional<Poly> {
    if (uppers.count(atom)) {
      Poly other = upperWord(-1 - congruent(atom->arg(0)));
      for (Expr earlier : llvm::make_range(uppers.begin(), uppers.find(atom)))
        if (other == Poly::atom(earlier))
          return -1 - other;
    }
    return std::nullopt;
  });
}

/// Where an address counts a stride both in elements and in pairs, the stride must be even.
Poly Algebra::withWholeStrides(const Poly &address) {
  Poly result = address;
  for (const Poly::Part &part : address.parts())
    for (Expr half : llvm::make_filter_range(part.monomial, halvesParameter)) {
      Poly stride = Poly::atom(half->arg(0));
      auto hasStride = [&](const Poly::Part &other) {
        return llvm::is_contained(other.monomial, half->arg(0));
      };
      if (part.coefficient % 2 || llvm::none_of(address.parts(), hasStride))
        continue;
      assumeMultiple(stride, 2);
      noWrap = true;
      result +=
          Poly(*part.monomial.over({half}), part.coefficient / 2) * (stride - Poly({half}, 2));
      break;
    }
  return result;
}

/// Where an address counts a stride both whole and by its `low` word alone, it must fit that.
Poly Algebra::withNarrowStride(const Poly &address, Expr low) {
  Expr high = terms.leaf(Opcode::Param, low->value + 4);
  Poly excess = address.cofactor(high) * (Poly::atom(high) - upperWord(Poly::atom(low)));
  Poly rest = address - excess;
  if (excess == 0 || !llvm::all_of(excess.parts(), inUpperWord) ||
      llvm::any_of(rest.parts(), inUpperWord))
    return address;
  narrowStrides.insert(low);
  return rest;
}

Poly Algebra::joinParameters(const Poly &address) {
  std::set<Expr, ById> lowWords;
  for (const Poly::Part &part : llvm::make_filter_range(address.parts(), inUpperWord))
    for (Expr atom : part.monomial)
      if (atom->is(Opcode::Param) && atom->width == 32 && atom->value % 8 == 4)
        lowWords.insert(terms.leaf(Opcode::Param, atom->value - 4));
  // A word that also counts in the lower word is a size of its own, here multiplied by a sign.
  for (const Poly::Part &part : address.parts())
    for (Expr atom : part.monomial)
      if (atom->is(Opcode::Param) && atom->value % 8 == 4 && !inUpperWord(part))
        lowWords.erase(terms.leaf(Opcode::Param, atom->value - 4));
  // whole = low - 2^32 H(low) + 2^32 high, solved for low.
  Poly joined = address.substitute([&](Expr atom) -> std::optional<Poly> {
    if (!lowWords.count(atom))
      return std::nullopt;
    Poly high = Poly::atom(terms.leaf(Opcode::Param, atom->value + 4));
    return Poly::atom(terms.leaf(Opcode::Param, atom->value, 64)) +
           (upperWord(Poly::atom(atom)) - high) * upperUnit;
  });

  joined = withoutComplements(joined);

  auto isOfIndex = [&](Expr atom) {
    return atom->is(Opcode::High) && !walk(atom, [&](Expr term) {
             return lowWords.count(term)     ? Visit::Stop
                    : term->is(Opcode::Load) ? Visit::Skip
                                             : Visit::Descend;
           });
  };
  // Twice an index that doesn't wrap has the same upper word as the index, its sign.
  std::set<Expr, ById> present;
  for (const Poly::Part &part : joined.parts())
    llvm::copy_if(part.monomial, std::inserter(present, present.end()), isOfIndex);
  joined = joined.substitute([&](Expr atom) -> std::optional<Poly> {
    for (Expr sign : present)
      if (const Poly &word = congruent(sign->arg(0));
          present.count(atom) && indices.count(word) && word * 2 == congruent(atom->arg(0)))
        return Poly::atom(sign);
    return std::nullopt;
  });

  // What is left of an index that was widened without its sign is that sign. It is zero unless
  // the original addresses 2^31 elements or more past its tensor.
  auto isSignOfIndex = [&](Expr atom) {
    if (!isOfIndex(atom))
      return false;
    const Poly &word = congruent(atom->arg(0));
    return indices.count(word) || isRemainder(word) || fitsWord(word) ||
           (!plainSizes.empty() && range(word).low >= 0);
  };
  Poly result = joined;
  for (const Poly::Part &part : llvm::make_filter_range(joined.parts(), inUpperWord))
    if (llvm::any_of(part.monomial, isSignOfIndex))
      result = result - Poly(part.monomial, part.coefficient);
  bool dropsSigns = result != joined;
  for (Expr low : lowWords)
    result = withNarrowStride(result, low);
  // A sign that belongs to a selected pair of halves is no index's.
  if (llvm::any_of(result.parts(), inUpperWord))
    return joined;
  noWrap |= dropsSigns;
  return narrowStrides.empty() ? result : result.substitute([&](Expr atom) {
    return Poly::atom(narrowStrides.count(atom) ? terms.leaf(Opcode::Param, atom->value, 64)
                                                : atom);
  });
}

/// Nested branches give selects on such conditions, whose outcomes depend on each other.
static bool isCompound(Expr condition) {
  return negated(condition) || (condition->is(Opcode::And) && condition->uses & UsesDevice);
}

/// `term` with one outcome of the selects on `condition`. Sizes behind a division or a minimum stay
/// as they are, the same in both outcomes.
Expr Algebra::withOutcome(Expr term, Expr condition, bool holds) {
  if (term->is(Opcode::Select)) {
    Expr own = isCompound(term->arg(0))
                   ? assuming(terms, term->arg(0), holds ? condition : terms.negation(condition))
               : term->arg(0) == condition ? terms.truth(holds)
                                           : term->arg(0);
    auto arm = [&](unsigned i) { return withOutcome(term->arg(i), condition, holds); };
    return own == term->arg(0)      ? term
           : own->is(Opcode::Const) ? arm(own->value ? 1 : 2)
                                    : terms.select(own, arm(1), arm(2));
  }
  bool isShift = term->is(Opcode::AShr) || term->is(Opcode::LShr);
  bool isRing = llvm::is_contained({Opcode::Add, Opcode::Sub, Opcode::Mul, Opcode::Shl,
                                    Opcode::ZExt, Opcode::SExt, Opcode::Trunc, Opcode::Pack,
                                    Opcode::High, Opcode::And, Opcode::Or, Opcode::Xor},
                                   term->op);
  if (!(isRing || (isShift && (term->width == 64 || term->arg(1)->isConst(31)))) ||
      condition->conditions & ~term->conditions)
    return term;
  if (Expr known = outcomes[holds].lookup({term, condition}))
    return known;
  Expr result = terms.remake(term, llvm::map_to_vector(term->args(), [&](Expr arg) {
                               return withOutcome(arg, condition, holds);
                             }));
  return outcomes[holds][{term, condition}] = result;
}

/// Where the halves of a value were selected separately, resolves each outcome on its own.
Poly Algebra::splitOnSelect(Expr term, const Poly &joined, unsigned depth) {
  Expr select = nullptr;
  for (const Poly::Part &part : llvm::make_filter_range(joined.parts(), inUpperWord))
    for (Expr atom : part.monomial)
      if (atom->is(Opcode::Select) && !picksQuotient(atom))
        select = atom;
  if (!select)
    return joined;
  Expr condition = select->arg(0);
  while (isCompound(condition))
    condition = condition->arg(0);
  auto outcome = [&](bool holds) {
    return resolve(withOutcome(term, condition, holds), depth + 1);
  };
  Poly otherwise = outcome(false);
  return otherwise + Poly::atom(condition) * (outcome(true) - otherwise);
}

Poly Algebra::resolve(Expr term, unsigned depth) {
  Poly joined = withWholeStrides(joinParameters(congruent(term)));
  return depth == maxCaseDepth ? joined : splitOnSelect(term, joined, depth);
}

const Poly &Algebra::address(Expr term) {
  if (const Poly *known = addresses.find(term))
    return *known;
  llvm::SaveAndRestore keep(terms.origin, term->origin);
  bool hasOffset = term->is(Opcode::Add) && term->arg(1)->is(Opcode::Const);
  Poly whole = hasOffset ? address(term->arg(0)) + term->arg(1)->signedValue() : resolve(term, 0);
  return addresses.insert(term, std::move(whole));
}

bool Algebra::equal(Expr a, Expr b, unsigned depth) {
  Poly difference =
      a->width == 64 ? address(a) - address(b) : (congruent(a) - congruent(b)).asWord();
  if (difference == 0)
    return true;
  if (depth == maxCaseDepth)
    return false;
  for (const Poly::Part &part : difference.parts()) {
    const Expr *flag = llvm::find_if(part.monomial, [](Expr atom) { return atom->width == 1; });
    Expr select = findSelect(*this, part.monomial);
    if (flag == part.monomial.end() && !select)
      continue;
    Expr condition = flag != part.monomial.end() ? *flag : select->arg(0);
    while (
        llvm::is_contained({Opcode::And, Opcode::Or, Opcode::Xor, Opcode::Select}, condition->op))
      condition = condition->arg(0);
    return llvm::all_of(std::array{condition, terms.negation(condition)}, [&](Expr outcome) {
      return equal(assuming(terms, a, outcome), assuming(terms, b, outcome), depth + 1);
    });
  }
  return false;
}

bool Algebra::equal(Expr a, Expr b) { return congruent(a) == congruent(b) || equal(a, b, 0); }
