#include "diff/Comparison.h"

#include "diff/Classify.h"
#include "diff/Matching.h"

#include <algorithm>

using namespace resass;
using namespace resass::diff;

static uint16_t unpaired(const Program &program, uint32_t index, Difference difference) {
  return program.code[index].mnemonic->name == "NOP" ? Scheduling : difference;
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

static Counts countChanges(const Comparison &comparison) {
  Counts counts;
  for (const Change &change : comparison.changesA)
    counts.add(change.differences);
  for (uint32_t j = 0; j < comparison.b.size(); ++j)
    if (comparison.instructions.inA[j] == none)
      counts.add(comparison.changesB[j].differences);
  return counts;
}

static Verdict judge(const Comparison &comparison) {
  const Program &a = comparison.a, &b = comparison.b;
  if (comparison.counts.hasRealChange() || !comparison.reasons.empty())
    return Verdict::Changed;
  bool isSame =
      comparison.counts.same == a.size() && a.architecture == b.architecture &&
      std::ranges::equal(a.resources, b.resources, {}, &Resource::amount, &Resource::amount);
  return isSame ? Verdict::Identical : Verdict::Rearranged;
}

Comparison::Comparison(const Program &a, const Program &b)
    : a(a), b(b), changesA(a.size()), changesB(b.size()),
      parametersDiffer(a.function.parameters != b.function.parameters),
      reasons(compareInterfaces(a, b)) {
  Side left(a), right(b);
  blocks = pairBlocks(left, right);
  loops = pairLoops(a, b, blocks);
  instructions = pairInstructions(left, right, blocks);

  Correspondence correspondence(a, b, blocks, instructions);
  values = correspondence.pairValues();
  classifyPairs(*this, correspondence);
  classifyOrder(*this);
  for (uint32_t i = 0; i < a.size(); ++i)
    if (instructions.inB[i] == none)
      changesA[i].differences |= unpaired(a, i, Removed);
  for (uint32_t j = 0; j < b.size(); ++j)
    changesB[j] =
        instructions.inA[j] == none ? Change{unpaired(b, j, Added)} : changesA[instructions.inA[j]];
  counts = countChanges(*this);
  verdict = judge(*this);
}
