// Shifts, carries and comparisons.

#include "diff/Terms.h"

#include <algorithm>
#include <bit>

using namespace resass::diff;

Term Terms::shiftRight(Term low, Term high, unsigned bits) {
  if (bits % 32 == 0)
    return bits ? high : low;
  return add(excess({{low, 1U << (32 - bits)}}), scale(high, 1U << (32 - bits)));
}

Term Terms::extension(Term a, bool isSigned) {
  return isSigned ? negate(shiftRight(a, constant(0), 31)) : constant(0);
}

Term Terms::multiplyHigh(Term a, Term b, bool isSigned) {
  if (asConstant(a))
    std::swap(a, b);
  std::optional<uint64_t> known = asConstant(b);
  Term high = known ? excess({{a, *known}}) : mixAll(0, "high", std::min(a, b), std::max(a, b));
  return add(high, add(multiply(extension(a, isSigned), b), multiply(extension(b, isSigned), a)));
}

Term Terms::carries(const std::vector<Term> &addends) {
  std::vector<std::pair<Term, uint64_t>> multiples;
  multiples.reserve(addends.size());
  for (Term addend : addends)
    multiples.emplace_back(addend, 1);
  return excess(multiples);
}

Term Terms::carry(std::vector<Term> addends, unsigned times) {
  if (times == 1)
    return negate(add(carries(addends), carry(addends, 2)));
  uint64_t known = 0, goal = uint64_t{times} << 32;
  std::erase_if(addends, [&](Term addend) {
    known += asConstant(addend).value_or(0);
    return asConstant(addend).has_value();
  });
  if (known >= goal || known + uint64_t{addends.size()} * UINT32_MAX < goal)
    return constant(known >= goal ? UINT32_MAX : 0);
  std::ranges::sort(addends);
  Term term = mixAll(0, "carry", goal - known);
  for (Term addend : addends)
    term = mix(term, addend);
  return term;
}

Term Terms::less(Term a, Term b, bool isSigned) {
  // 3 < x is the opposite of x < 4.
  if (std::optional<uint64_t> known = asConstant(a);
      known && !asConstant(b) && *known != UINT32_MAX >> unsigned{isSigned})
    return invert(less(b, constant(*known + 1), isSigned));
  return mixAll(0, "less", a, b, isSigned);
}

Term Terms::equal(Term a, Term b) {
  Term difference = add(a, negate(b));
  if (std::optional<uint64_t> known = asConstant(difference))
    return constant(*known ? 0 : UINT32_MAX);
  // With one unknown that has only two values, this tests that unknown, however it is spelled.
  Sum sum = sumOf(difference);
  uint32_t offset = offsetOf(difference);
  if (auto level = levels.find(sum.back().first);
      level != levels.end() && sum.size() == 1U + (offset != 0)) {
    Term isClear =
        level->second == UINT32_MAX ? invert(level->first) : mixAll(0, "zero", level->first);
    bool holdsIfSet = static_cast<uint32_t>(offset + sum.back().second * level->second) == 0;
    if (holdsIfSet == !offset)
      return constant(holdsIfSet ? UINT32_MAX : 0);
    return holdsIfSet ? invert(isClear) : isClear;
  }
  return mixAll(0, "zero", std::min(difference, negate(difference)));
}

Term Terms::where(Term predicate, uint32_t value) {
  levels.try_emplace(isInverted(predicate) ? invert(predicate) : predicate, UINT32_MAX);
  return scale(predicate, -value);
}

Term Terms::bit(Term word, unsigned place) {
  if (std::optional<Term> packed = packedBit(word, place))
    return *packed;
  Term zero = constant(0);
  return invert(equal(logic(andTable, word, constant(1U << place), zero), zero));
}

Term Terms::withBit(Term word, unsigned place, Term predicate) {
  std::array<Term, 32> bits;
  for (unsigned n = 0; n < bits.size(); ++n)
    bits[n] = bit(word, n);
  Term cleared = add(word, negate(where(bits[place], 1U << place)));
  Term result = add(cleared, where(predicate, 1U << place));
  bits[place] = predicate;
  packs.try_emplace(result, bits);
  return result;
}
