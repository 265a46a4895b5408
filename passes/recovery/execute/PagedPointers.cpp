#include "passes/recovery/execute/PagedPointers.h"

#include "passes/recovery/symbolic/Division.h"

using namespace resass::recovery;

static Expr pageQuotientIn(Expr term) {
  return walk(term, [](Expr part) { return isPageQuotient(part) ? Visit::Stop : Visit::Descend; });
}

/// The position that `address` is at, or nothing unless its halves made a whole.
static std::optional<Poly> positionOf(Algebra &algebra, const Poly &address) {
  Expr quotient = nullptr;
  for (const Poly::Part &part : address.parts()) {
    if (part.coefficient % (int64_t{1} << 32) == 0)
      return std::nullopt;
    for (Expr atom : part.monomial)
      quotient = isPageQuotient(atom) ? atom : quotient;
  }
  return quotient ? std::optional(algebra.congruent(quotient->arg(0))) : std::nullopt;
}

/// `address` with each page looked up so many keys later.
static Poly shifted(Algebra &algebra, const Poly &address, const Poly &keys) {
  Terms &terms = algebra.terms;
  Rewriter shift(terms, [&](Expr part) -> Expr {
    if (!isPageQuotient(part))
      return nullptr;
    return terms.remake(part,
                        {algebra.toTerm(algebra.congruent(part->arg(0)) + keys), part->arg(1)});
  });
  return address.substitute([&](Expr atom) {
    return shift(atom) == atom ? Poly::atom(atom) : algebra.congruent(shift(atom));
  });
}

std::optional<Poly> resass::recovery::pagedProgression(Algebra &algebra, Expr from, Expr to,
                                                       const Poly &steps) {
  if (!(to->uses & UsesLoad) || !pageQuotientIn(to))
    return std::nullopt;
  const Poly &start = algebra.address(from), &end = algebra.address(to);
  std::optional<Poly> first = positionOf(algebra, start), second = positionOf(algebra, end);
  if (!first || !second || !(*second - *first).isConstant())
    return std::nullopt;
  Poly keys = *second - *first, bytes = end - shifted(algebra, start, keys);
  return shifted(algebra, start, keys * steps) + bytes * steps;
}

PagedPointers::PagedPointers(Algebra &algebra, const Poly &steps, std::vector<Expr> &before,
                             std::vector<Expr> &after, size_t registers, unsigned threads)
    : algebra(algebra), terms(algebra.terms) {
  // The first thread tells which registers belong together.
  std::vector<size_t> halves;
  for (size_t place = 0; place < registers; place += threads)
    if (Expr old = before[place], own = after[place];
        old && own && old != own && own->width == 32 && !((old->uses | own->uses) & UsesData) &&
        own->uses & UsesLoad && !isPageQuotient(own) && pageQuotientIn(old))
      halves.push_back(place);
  llvm::DenseMap<std::pair<Expr, Expr>, std::optional<Pointer>> known;
  auto follow = [&](size_t low, size_t high) {
    Expr from = terms.pack(before[low], before[high]), to = terms.pack(after[low], after[high]);
    auto [entry, isNew] = known.try_emplace({from, to});
    if (auto current = isNew ? pagedProgression(algebra, from, to, steps) : std::nullopt)
      entry->second = {0, 0, *current, pagedProgression(algebra, from, to, steps + 1).value()};
    if (entry->second)
      pointers.push_back({low, high, entry->second->current, entry->second->next});
    return entry->second.has_value();
  };
  for (size_t low : halves)
    for (size_t high : halves)
      for (unsigned thread = 0; thread < threads && low != high; ++thread)
        if (!follow(low + thread, high + thread))
          break;
  for (const Pointer &pointer : pointers)
    for (size_t place : {pointer.low, pointer.high})
      before[place] = after[place] = nullptr;
}

std::vector<Expr> PagedPointers::addTo(std::vector<Expr> guess) const {
  for (const Pointer &pointer : pointers) {
    Expr whole = algebra.toTerm(pointer.current, 64);
    guess[pointer.low] = terms.half(whole, 0);
    guess[pointer.high] = terms.half(whole, 1);
  }
  return guess;
}

bool PagedPointers::holdsFor(llvm::ArrayRef<Expr> next) const {
  return llvm::all_of(pointers, [&](const Pointer &pointer) {
    return algebra.address(terms.pack(next[pointer.low], next[pointer.high])) == pointer.next;
  });
}
