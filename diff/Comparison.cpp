#include "diff/Comparison.h"

#include "diff/Classify.h"
#include "diff/Effects.h"
#include "diff/Matching.h"
#include "diff/Respelling.h"

#include <algorithm>

using namespace resass;
using namespace resass::diff;

static uint16_t unpaired(const Program &program, uint32_t index, Difference difference) {
  return isPadding(program.code[index]) ? Scheduling : difference;
}

void Counts::add(uint16_t differences) {
  if (differences & realDifferences) {
    ++(differences & Removed ? removed : differences & Added ? added : changed);
    return;
  }
  same += !differences;
  for (size_t bit = 0; bit < cosmetic.size(); ++bit)
    cosmetic[bit] += differences >> bit & 1;
}

Counts Alignment::count() const {
  Counts counts;
  for (const Change &change : changesA)
    counts.add(change.differences);
  for (uint32_t j = 0; j < changesB.size(); ++j)
    if (instructions.inA[j] == none)
      counts.add(changesB[j].differences);
  return counts;
}

static Verdict judge(const Comparison &comparison) {
  const Program &a = comparison.a, &b = comparison.b;
  if (comparison.counts.real() || !comparison.reasons.empty())
    return Verdict::Changed;
  bool isSame =
      comparison.counts.same == a.size() && a.architecture == b.architecture &&
      std::ranges::equal(a.resources, b.resources, {}, &Resource::amount, &Resource::amount);
  return isSame ? Verdict::Identical : Verdict::Rearranged;
}

static void align(Comparison &comparison, const Side &left, const Side &right,
                  const Pairing &blocks, const Pairing &given) {
  const Program &a = comparison.a, &b = comparison.b;
  Pairing instructions = pairInstructions(left, right, blocks, given);
  Correspondence correspondence(a, b, blocks, instructions);
  Alignment &alignment = comparison;
  alignment = {blocks, instructions, correspondence.pairValues(), std::vector<Change>(a.size()),
               std::vector<Change>(b.size())};
  classifyPairs(comparison, correspondence);
  classifyOrder(comparison);
  for (uint32_t i = 0; i < a.size(); ++i)
    if (instructions.inB[i] == none)
      comparison.changesA[i].differences |= unpaired(a, i, Removed);
  for (uint32_t j = 0; j < b.size(); ++j)
    if (instructions.inA[j] == none)
      comparison.changesB[j].differences |= unpaired(b, j, Added);
    else
      comparison.changesB[j] = comparison.changesA[instructions.inA[j]];
}

Comparison::Comparison(const Program &a, const Program &b)
    : a(a), b(b), parametersDiffer(a.function.parameters != b.function.parameters),
      reasons(compareInterfaces(a, b)) {
  Side left(a), right(b);
  align(*this, left, right, pairBlocks(left, right), {});
  // No alignment hides a change, so the one that finds the fewest is nearest the truth.
  auto tryByMeaning = [&](const Pairing &proposal, JoinTerms terms = JoinTerms::Opaque) {
    std::optional<Pairing> given =
        count().real() ? pairByMeaning(a, b, proposal, terms) : std::nullopt;
    if (!given)
      return;
    Alignment &current = *this, best = current;
    align(*this, left, right, proposal, *given);
    if (!excuseRespellings(*this, terms) || count().real() >= best.count().real())
      current = std::move(best);
  };
  tryByMeaning(Pairing(blocks));
  // Each further try takes as long as the first, and explains few changes.
  constexpr size_t manyChanges = 500;
  if (count().real() < std::max<size_t>(manyChanges, a.size() / 32)) {
    if (std::optional<Pairing> byPlace = pairBlocksByPlace(a, b);
        byPlace && byPlace->inB != blocks.inB)
      tryByMeaning(*byPlace);
    if (a.flow.blocks.size() > 1)
      tryByMeaning(Pairing(blocks), JoinTerms::Explained);
  }
  loops = pairLoops(a, b, blocks);
  counts = count();
  verdict = judge(*this);
}
