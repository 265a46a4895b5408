// Intervals of polynomials, which tell where 32-bit arithmetic can't wrap, and their divisors.

#include "passes/recovery/symbolic/Algebra.h"

#include "passes/recovery/symbolic/Division.h"
#include "passes/recovery/symbolic/Rewrite.h"
#include "llvm/Support/SaveAndRestore.h"

#include <algorithm>

using namespace resass::recovery;

static constexpr __int128 unbounded = __int128{1} << 62;
static constexpr Range wordRange = {INT32_MIN, INT32_MAX};

static Range product(Range a, Range b) {
  auto [low, high] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  return {low, high};
}

/// Blocks that share out a loop begin at their number times a share. For such a monomial, the same
/// product with the number of blocks, and otherwise null.
Expr Algebra::stepsOfAllBlocks(const Monomial &monomial) {
  auto isShare = [&](Expr atom) {
    auto size = atom->is(Opcode::Param) ? plainSizes.find(atom->value) : plainSizes.end();
    return size != plainSizes.end() ? size->second.role == PlainSize::IsShare
                                    : atom->is(Opcode::SDiv) && !atom->uses;
  };
  for (unsigned i = 0; monomial.size() == 2 && i < 2; ++i) {
    Expr block = monomial[i], steps = monomial[1 - i];
    if (block->is(Opcode::SRem) && isShare(steps))
      return terms.make(Opcode::List, 0, {block->arg(1), steps});
    if (block->is(Opcode::BlockId) && block->value < 3 && isShare(steps))
      return terms.make(Opcode::List, 0, {terms.leaf(Opcode::GridDim, block->value), steps});
  }
  return nullptr;
}

/// Such a quotient is a share of a length, and its multiples are places within that.
static bool dividesWord(Terms &terms, Expr atom) {
  return atom->uses & UsesLoad &&
         picksQuotient(atom->is(Opcode::Sealed) ? terms.unsealed(atom) : atom);
}

/// A quotient times its divisor is no more than the dividend, which bounds the quotient too.
static Monomial withoutDivisor(const Monomial &monomial) {
  for (Expr atom : monomial)
    if (atom->is(Opcode::SDiv))
      if (std::optional<Monomial> rest = monomial.over({atom->arg(1)}))
        return *rest;
  return monomial;
}

/// If `poly` has a multiple of a block's position less its quotient times the divisor: that
/// quotient, and the multiple.
static std::optional<std::pair<Expr, Poly>> findRemainder(const Poly &poly) {
  for (const Poly::Part &part : poly.parts())
    for (Expr atom : part.monomial) {
      if (!atom->is(Opcode::SDiv) || !atom->arg(0)->is(Opcode::BlockId) ||
          !atom->arg(1)->is(Opcode::Const) || part.coefficient % atom->arg(1)->signedValue())
        continue;
      int64_t times = -part.coefficient / atom->arg(1)->signedValue();
      Poly factor(*part.monomial.over({atom}), times);
      if (poly.coefficient((factor * Poly::atom(atom->arg(0))).parts().front().monomial) == times)
        return std::pair(atom, factor);
    }
  return std::nullopt;
}

Range Algebra::range(const Poly &poly, std::vector<Expr> *limits) {
  // Past `unbounded`, the 64-bit coefficients may have wrapped and nothing is known.
  constexpr Range anything = {INT64_MIN, INT64_MAX};
  if (auto found = findRemainder(poly)) {
    auto &[quotient, factor] = *found;
    int64_t divisor = quotient->arg(1)->signedValue();
    Poly remainder = Poly::atom(quotient->arg(0)) - Poly({quotient}, divisor);
    Range own = product(range(factor, limits), {0, divisor - 1});
    Range rest = range(poly - factor * remainder, limits);
    Range both = {own.low + rest.low, own.high + rest.high};
    return both.within(-unbounded, unbounded) ? both : anything;
  }
  Range sum = {poly.constant(), poly.constant()};
  for (const Poly::Part &part : poly.parts()) {
    Range values = {part.coefficient, part.coefficient};
    if (Expr total = limits ? stepsOfAllBlocks(part.monomial) : nullptr) {
      limits->push_back(total);
      values = product(values, {range(total->arg(1), limits).low < 0 ? -gridLimit : 0, gridLimit});
      sum = {sum.low + values.low, sum.high + values.high};
      continue;
    }
    if (limits && !isAtAnySize &&
        llvm::any_of(part.monomial, std::bind_front(dividesWord, std::ref(terms)))) {
      limits->push_back(toTerm(Poly(part.monomial, 1)));
      values = product(values, {-gridLimit, gridLimit});
      sum = {sum.low + values.low, sum.high + values.high};
      continue;
    }
    for (Expr atom : withoutDivisor(part.monomial)) {
      values = product(values, range(atom, limits));
      if (!values.within(-unbounded, unbounded))
        return anything;
    }
    sum = {sum.low + values.low, sum.high + values.high};
  }
  return sum.within(-unbounded, unbounded) ? sum : anything;
}

Range Algebra::range(Expr atom, std::vector<Expr> *limits) {
  auto &known = ranges[isAtAnySize][limits != nullptr];
  auto found = known.find(atom);
  if (found == known.end()) {
    std::vector<Expr> own;
    Range values = deriveRange(atom, limits ? &own : nullptr);
    std::ranges::sort(own, ById());
    own.erase(std::ranges::unique(own).begin(), own.end());
    found = known.try_emplace(atom, values, std::move(own)).first;
  }
  if (limits)
    limits->insert(limits->end(), found->second.second.begin(), found->second.second.end());
  return found->second.first;
}

int64_t Algebra::mostBlocks(unsigned axis) const {
  return axis == 1 || axis == 2 ? UINT16_MAX : axisSizes.lookup_or(axis, gridLimit);
}

/// What is sealed counts sequences or steps, and beside lists there are counts of blocks.
int64_t Algebra::limitOf(Expr word) const {
  if (walksLists && word->is(Opcode::Load))
    return sizeLimit / 256;
  return word->is(Opcode::Sealed) ? gridLimit : sizeLimit;
}

Range Algebra::deriveRange(Expr atom, std::vector<Expr> *limits) {
  if (atom->width == 1)
    return {0, 1};
  if (atom->width == 64)
    return {INT64_MIN, INT64_MAX};
  auto operand = [&](unsigned i) {
    const Poly &word = congruent(atom->arg(i));
    Range values = range(word, limits);
    llvm::SaveAndRestore usual(isAtAnySize, false);
    if (!range(word, limits).within(INT32_MIN, INT32_MAX))
      return wordRange;
    return Range{std::max(values.low, wordRange.low), std::min(values.high, wordRange.high)};
  };
  switch (atom->op) {
  case Opcode::BlockId:
    return {0, mostBlocks(atom->value) - 1};
  case Opcode::GridDim:
    return {1, atom->value == launchedAxis ? INT32_MAX : mostBlocks(atom->value)};
  case Opcode::Iteration:
    return {0, isAtAnySize ? INT32_MAX : iterationLimits[atom->value]};
  case Opcode::Argument:
    // The others are data, whose bits can be anything.
    if (auto which = static_cast<Argument>(atom->value); which >= Argument::Row &&
                                                         which < Argument::FirstInput &&
                                                         !(isAtAnySize && which == Argument::Key))
      return {-positionLimit, positionLimit};
    return wordRange;
  case Opcode::Param:
    if (auto size = plainSizes.find(atom->value); size != plainSizes.end())
      return {size->second.least, size->second.most};
    [[fallthrough]];
  case Opcode::Load:
    if (atom->is(Opcode::Load) && walksLists && lists.contains(pointerOf(address(atom->arg(0)))))
      return {0, gridLimit - 1};
    [[fallthrough]];
  case Opcode::Sealed:
    if (!limits || (isAtAnySize && isWordOfMemory(atom)))
      return wordRange;
    limits->push_back(atom);
    return {-limitOf(atom), limitOf(atom)};
  case Opcode::High: {
    Range whole = range(congruent(atom->arg(0)), limits);
    return {whole.low >> 32, whole.high >> 32};
  }
  case Opcode::SDiv: {
    Range dividend = operand(0);
    if (!atom->arg(1)->is(Opcode::Const)) {
      // `withPlainDivisor` makes such a quotient only of an index, which is taken not to wrap.
      if (dividend.low < 0 &&
          llvm::is_contained({Opcode::Param, Opcode::GridDim}, atom->arg(1)->op) &&
          operand(1).low > 0 && range(congruent(atom->arg(0)), limits).low >= 0) {
        assumeNoWrap();
        return {0, INT32_MAX};
      }
      // A quotient that is rounded up has its divisor in its dividend.
      Range beyond = range(congruent(atom->arg(0)) - congruent(atom->arg(1)), limits);
      __int128 most = std::min(dividend.high, std::max<__int128>(beyond.high, 0) + 1);
      return dividend.low >= 0 && operand(1).low > 0 ? Range{0, most} : wordRange;
    }
    return {dividend.low / atom->arg(1)->value, dividend.high / atom->arg(1)->value};
  }
  case Opcode::SRem:
    return {0, operand(0).high};
  case Opcode::LShr:
    return halvesParameter(atom) ? Range{0, INT32_MAX} : wordRange;
  case Opcode::Shl:
    return limitedAtoms.count(atom) ? Range{1, 1 << shiftLimit} : wordRange;
  case Opcode::SMin: {
    Range a = operand(0), b = operand(1);
    return {std::min(a.low, b.low), std::min(a.high, b.high)};
  }
  case Opcode::UMin:
    return walksLists && atom->arg(1)->is(Opcode::Const) && atom->arg(1)->signedValue() >= 0
               ? Range{0, atom->arg(1)->value}
               : wordRange;
  case Opcode::SMax: {
    Range a = operand(0), b = operand(1);
    return {std::max(a.low, b.low), std::max(a.high, b.high)};
  }
  case Opcode::Abs: {
    Range a = operand(0);
    return a.low == INT32_MIN ? wordRange : Range{0, std::max(-a.low, a.high)};
  }
  case Opcode::Select: {
    if (picksQuotient(atom))
      return wordRange;
    Range a = operand(1), b = operand(2);
    return {std::min(a.low, b.low), std::max(a.high, b.high)};
  }
  default:
    return wordRange;
  }
}

Range Algebra::range(const Poly &poly) {
  std::vector<Expr> limits;
  Range values = range(poly, &limits);
  bool recorded = std::ranges::all_of(limits, [&](Expr leaf) { return limitedAtoms.count(leaf); });
  return recorded ? values : range(poly, nullptr);
}

Range Algebra::rangeAtAnySize(const Poly &poly) {
  // Normal forms are remembered, so they are found at the usual sizes first.
  range(poly);
  llvm::SaveAndRestore any(isAtAnySize, true);
  return range(poly);
}

Expr Algebra::readsUsualSizes(Expr term) {
  Expr all = terms.truth(true);
  for (Expr share : limitedAtoms)
    if (share->uses & UsesLoad && !isWordOfMemory(share))
      all = terms.both(all, terms.inRange(share, -gridLimit, gridLimit));
  walk(term, [&](Expr part) {
    if (limitedAtoms.count(part) && isWordOfMemory(part))
      all = terms.both(all, terms.inRange(part, -limitOf(part), limitOf(part)));
    return part->uses & UsesLoad && !part->is(Opcode::Load) ? Visit::Descend : Visit::Skip;
  });
  return all;
}

void Algebra::wantSizesIn(Expr term) {
  walk(term, [&](Expr part) {
    if (part->is(Opcode::Param) && part->width == 32)
      wantedSizes.try_emplace(part->value, 0, sizeLimit);
    return part->is(Opcode::Select) || part->is(Opcode::Load) ? Visit::Skip : Visit::Descend;
  });
}

void Algebra::wantSharesIn(Expr term) {
  auto forEachPart = [](Expr root, llvm::function_ref<void(Expr)> visit) {
    walk(root, [&](Expr part) {
      visit(part);
      return part->is(Opcode::Load) ? Visit::Skip : Visit::Descend;
    });
  };
  forEachPart(term, [&](Expr part) {
    if (std::optional<Division> division = divisionOf(*this, part);
        division && division->dividend->is(Opcode::BlockId) && division->divisor->is(Opcode::Param))
      wantedSizes[division->divisor->value] = {1, sizeLimit, PlainSize::CountsShares};
  });
  forEachPart(term, [&](Expr part) {
    if (!part->is(Opcode::Mul))
      return;
    for (const Poly::Part &product : congruent(part).parts())
      for (unsigned i = 0; product.monomial.size() == 2 && i < 2; ++i)
        if (Expr block = product.monomial[i], share = product.monomial[1 - i];
            (block->is(Opcode::BlockId) || block->is(Opcode::SRem)) && share->is(Opcode::Param))
          wantedSizes[share->value] = {0, sizeLimit, PlainSize::IsShare};
  });
}

bool Algebra::fitsWord(const Poly &poly) {
  if (range(poly, nullptr).within(INT32_MIN, INT32_MAX))
    return true;
  std::vector<Expr> limits;
  if (!range(poly, &limits).within(INT32_MIN, INT32_MAX))
    return false;
  limitedAtoms.insert(limits.begin(), limits.end());
  return true;
}

Expr Algebra::whenMultiple(Expr size, int64_t unit) {
  Expr all = terms.truth(true);
  auto require = [&](const Poly &known) {
    Expr rest = terms.binary(Opcode::And, toTerm(known), terms.constant(unit - 1));
    all = terms.both(all, terms.equal(canonical(rest), terms.constant(0)));
  };
  Poly onHost = congruent(size).constant();
  for (const Poly::Part &part : congruent(size).parts()) {
    Monomial host;
    llvm::copy_if(part.monomial, std::back_inserter(host),
                  [](Expr atom) { return !(atom->uses & UsesDevice); });
    Expr atom = part.monomial.front();
    if (part.coefficient % unit == 0)
      continue;
    if (host.size() == part.monomial.size())
      onHost += Poly(host, part.coefficient);
    else if (!host.empty())
      require(Poly(host, part.coefficient));
    else if (atom->is(Opcode::SMin) || atom->is(Opcode::SMax) ||
             (atom->is(Opcode::Select) && !picksQuotient(atom)))
      for (Expr arm : atom->args().take_back(2))
        all = terms.both(all, whenMultiple(arm, unit));
    else
      all = terms.truth(false);
  }
  require(onHost);
  return all;
}

bool Algebra::assumeMultiple(const Poly &size, int64_t unit) {
  Expr condition = whenMultiple(toTerm(size), unit);
  if (!condition->is(Opcode::Const))
    multiples.insert(condition);
  return !condition->isConst(0);
}
