// Bitwise functions as truth tables, and choices.

#include "diff/Terms.h"

#include <algorithm>
#include <bit>
#include <utility>

using namespace resass::diff;

/// Bit n of a row's number is input n. A table repeats itself for the inputs that it lacks.
static constexpr unsigned tableRows = 64, mostInputs = 6;

/// `rowOf` gives the row of `table` for each row of the result.
static uint64_t rearranged(uint64_t table, const auto &rowOf) {
  uint64_t result = 0;
  for (unsigned row = 0; row < tableRows; ++row)
    result |= (table >> rowOf(row) & 1) << row;
  return result;
}

/// Applies a table of three inputs to each bit.
static uint64_t applyLookUp(uint8_t table, std::array<uint64_t, 3> inputs) {
  return rearranged(table, [&](unsigned bit) {
    return (inputs[0] >> bit & 1) << 2 | (inputs[1] >> bit & 1) << 1 | (inputs[2] >> bit & 1);
  });
}

Terms::Logic Terms::logicOf(Term term, bool looksInside) {
  constexpr uint64_t identity = 0xaaaaaaaaaaaaaaaa;
  bool inverts = isInverted(term);
  if (inverts)
    term = invert(term);
  auto known = looksInside ? logics.find(term) : logics.end();
  Logic logic = known != logics.end()    ? known->second
                : asConstant(term) == 0U ? Logic{{}, 0}
                                         : Logic{{term}, identity};
  return {logic.inputs, inverts ? ~logic.table : logic.table};
}

std::optional<unsigned> Terms::testedBit(const Logic &logic) const {
  constexpr uint64_t both = 0x8888888888888888;
  for (Term input : logic.inputs)
    if (std::optional mask = asConstant(input);
        mask && std::has_single_bit(*mask) && logic.table == both)
      return std::countr_zero(*mask);
  return std::nullopt;
}

Term Terms::internLogic(Logic logic) {
  if (logic.table & 1)
    return invert(internLogic({logic.inputs, ~logic.table}));
  for (size_t n = logic.inputs.size(); n--;) {
    unsigned own = 1U << n;
    if (logic.table != rearranged(logic.table, [&](unsigned row) { return row ^ own; }))
      continue;
    logic.inputs.erase(logic.inputs.begin() + n);
    logic.table = rearranged(
        logic.table, [&](unsigned row) { return (row % own + row / own * 2 * own) % tableRows; });
  }
  if (logic.inputs.size() < 2)
    return logic.inputs.empty() ? constant(0) : logic.inputs[0];
  Term term = mixAll(0, "logic", logic.table);
  for (Term input : logic.inputs)
    term = mix(term, input);
  if (std::optional<unsigned> place = testedBit(logic)) {
    for (Term input : logic.inputs)
      if (auto pack = packs.find(input); pack != packs.end() && !asConstant(input))
        return where(pack->second[*place], 1U << *place);
    levels.try_emplace(term, 1U << *place);
  }
  logics.try_emplace(term, std::move(logic));
  return term;
}

Term Terms::logic(uint8_t table, Term a, Term b, Term c) {
  if (std::optional x = asConstant(a), y = asConstant(b), z = asConstant(c); x && y && z)
    return constant(applyLookUp(table, {*x, *y, *z}));
  std::array<Logic, 3> parts;
  std::vector<Term> inputs;
  for (bool looksInside : {true, false}) {
    parts = {logicOf(a, looksInside), logicOf(b, looksInside), logicOf(c, looksInside)};
    inputs.clear();
    for (const Logic &part : parts)
      inputs.insert(inputs.end(), part.inputs.begin(), part.inputs.end());
    std::ranges::sort(inputs);
    inputs.erase(std::unique(inputs.begin(), inputs.end()), inputs.end());
    if (inputs.size() <= mostInputs)
      break;
  }
  auto widened = [&](const Logic &part) {
    std::array<unsigned, mostInputs> places{};
    for (size_t n = 0; n < part.inputs.size(); ++n)
      places[n] = std::ranges::find(inputs, part.inputs[n]) - inputs.begin();
    return rearranged(part.table, [&](unsigned row) {
      unsigned own = 0;
      for (size_t n = 0; n < part.inputs.size(); ++n)
        own |= (row >> places[n] & 1) << n;
      return own;
    });
  };
  return internLogic(
      {inputs, applyLookUp(table, {widened(parts[0]), widened(parts[1]), widened(parts[2])})});
}

std::optional<Term> Terms::packedBit(Term word, unsigned place, unsigned depth) {
  constexpr unsigned deepest = 256;
  if (auto pack = packs.find(word); pack != packs.end())
    return pack->second[place];
  if (std::optional<uint64_t> known = asConstant(word))
    return constant(-(*known >> place & 1));
  auto [memo, isNew] = packedBits.try_emplace(mix(word, place));
  std::optional<Term> &found = memo->second;
  if (!isNew || depth > deepest)
    return found;
  if (auto choice = selections.find(word); choice != selections.end()) {
    Selection selection = choice->second;
    std::optional ifTrue = packedBit(selection.ifTrue, place, depth + 1);
    std::optional ifFalse = ifTrue ? packedBit(selection.ifFalse, place, depth + 1) : std::nullopt;
    if (ifTrue && ifFalse)
      found = logic(selectTable, selection.condition, *ifTrue, *ifFalse);
    return found;
  }
  // Masks may set the bit, clear it, or pass it on from one other word.
  Logic masked = logicOf(word, true);
  unsigned row = 0;
  std::vector<unsigned> others;
  for (unsigned n = 0; n < masked.inputs.size(); ++n)
    if (std::optional<uint64_t> mask = asConstant(masked.inputs[n]))
      row |= (*mask >> place & 1) << n;
    else
      others.push_back(n);
  if (others.size() != 1 || masked.inputs.size() == 1)
    return found;
  bool ifClear = masked.table >> row & 1, ifSet = masked.table >> (row | 1U << others[0]) & 1;
  if (ifClear == ifSet)
    found = constant(ifSet ? UINT32_MAX : 0);
  else if (std::optional inner = packedBit(masked.inputs[others[0]], place, depth + 1))
    found = ifSet ? *inner : invert(*inner);
  return found;
}

Term Terms::select(Term condition, Term ifTrue, Term ifFalse) {
  if (std::optional<uint64_t> known = asConstant(condition))
    return *known ? ifTrue : ifFalse;
  Term opposite = invert(condition);
  ifTrue = given(condition, ifTrue);
  ifFalse = given(opposite, ifFalse);
  if (ifTrue == ifFalse)
    return ifTrue;
  if (std::optional first = asConstant(ifTrue), second = asConstant(ifFalse); first && second)
    return add(ifFalse, where(condition, *first - *second));
  Selection selection = condition < opposite ? Selection{condition, ifTrue, ifFalse}
                                             : Selection{opposite, ifFalse, ifTrue};
  Term term = mixAll(0, "select", selection.condition, selection.ifTrue, selection.ifFalse);
  selections.try_emplace(term, selection);
  return term;
}

Term Terms::given(Term condition, Term term) {
  if (condition == always)
    return term;
  auto known = selections.find(term);
  if (known == selections.end()) {
    Sum sum = sumOf(term);
    if (sum.empty() || !levels.contains(sum.back().first))
      return term;
    auto [unknown, factor] = sum.back();
    if (unknown != condition && unknown != invert(condition))
      return term;
    return add(term, scale(unknown == condition ? invert(unknown) : negate(unknown), factor));
  }
  const Selection &selection = known->second;
  return selection.condition == condition           ? selection.ifTrue
         : selection.condition == invert(condition) ? selection.ifFalse
                                                    : term;
}

Term Terms::given(const std::vector<Term> &conditions, Term term) {
  for (Term before = ~term; std::exchange(before, term) != term;)
    for (Term condition : conditions)
      term = given(condition, term);
  return term;
}
