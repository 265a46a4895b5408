// Intervals of polynomials, which tell where 32-bit arithmetic can't wrap.

#include "passes/recovery/symbolic/Algebra.h"

#include <algorithm>

using namespace resass::recovery;

static constexpr __int128 unbounded = __int128{1} << 62;
static constexpr Range wordRange = {INT32_MIN, INT32_MAX};

static Range product(Range a, Range b) {
  auto [low, high] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  return {low, high};
}

Range Algebra::range(const Poly &poly, std::vector<Expr> *limits) {
  // Past `unbounded`, the 64-bit coefficients may have wrapped and nothing is known.
  constexpr Range anything = {INT64_MIN, INT64_MAX};
  Range sum = {poly.constant(), poly.constant()};
  for (const Poly::Part &part : poly.parts()) {
    Range values = {part.coefficient, part.coefficient};
    for (Expr atom : part.monomial) {
      values = product(values, range(atom, limits));
      if (!values.within(-unbounded, unbounded))
        return anything;
    }
    sum = {sum.low + values.low, sum.high + values.high};
  }
  return sum.within(-unbounded, unbounded) ? sum : anything;
}

Range Algebra::range(Expr atom, std::vector<Expr> *limits) {
  auto &known = ranges[limits != nullptr];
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

Range Algebra::deriveRange(Expr atom, std::vector<Expr> *limits) {
  if (atom->width == 1)
    return {0, 1};
  if (atom->width == 64)
    return {INT64_MIN, INT64_MAX};
  auto operand = [&](unsigned i) {
    Range values = range(congruent(atom->arg(i)), limits);
    return values.within(INT32_MIN, INT32_MAX) ? values : wordRange;
  };
  switch (atom->op) {
  case Opcode::BlockId:
    return {0, (atom->value ? UINT16_MAX : gridLimit) - 1};
  case Opcode::GridDim:
    return {1, atom->value ? UINT16_MAX : gridLimit};
  case Opcode::Iteration:
    return {0, iterationLimit};
  case Opcode::Argument:
    // Those before the row are floats, whose bits can be anything.
    return atom->value < static_cast<uint64_t>(Argument::Row)
               ? wordRange
               : Range{-positionLimit, positionLimit};
  case Opcode::Param:
  case Opcode::Load:
    if (!limits)
      return wordRange;
    limits->push_back(atom);
    return {-sizeLimit, sizeLimit};
  case Opcode::High: {
    Range whole = range(congruent(atom->arg(0)), limits);
    return {whole.low >> 32, whole.high >> 32};
  }
  case Opcode::SDiv: {
    Range dividend = operand(0);
    return {dividend.low / atom->arg(1)->value, dividend.high / atom->arg(1)->value};
  }
  case Opcode::SMin: {
    Range a = operand(0), b = operand(1);
    return {std::min(a.low, b.low), std::min(a.high, b.high)};
  }
  case Opcode::SMax: {
    Range a = operand(0), b = operand(1);
    return {std::max(a.low, b.low), std::max(a.high, b.high)};
  }
  case Opcode::Abs: {
    Range a = operand(0);
    return a.low == INT32_MIN ? wordRange : Range{0, std::max(-a.low, a.high)};
  }
  case Opcode::Select: {
    // A quotient computed through floats is a deep nest of selects, and says nothing here.
    if (atom->uses & UsesFloat)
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

bool Algebra::fitsWord(const Poly &poly) {
  if (range(poly, nullptr).within(INT32_MIN, INT32_MAX))
    return true;
  std::vector<Expr> limits;
  if (!range(poly, &limits).within(INT32_MIN, INT32_MAX))
    return false;
  limitedAtoms.insert(limits.begin(), limits.end());
  return true;
}
