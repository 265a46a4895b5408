#include "diff/Comparison.h"

#include "diff/Classify.h"
#include "diff/Matching.h"

using namespace resass;
using namespace resass::diff;

static uint16_t unpaired(const Program &program, uint32_t index, Difference difference) {
  return program.code[index].mnemonic->name == "NOP" ? Scheduling : difference;
}

static Counts countChanges(const Comparison &comparison) {
  Counts counts;
  auto count = [&](uint16_t differences) {
    if (differences & realDifferences) {
      ++(differences & Removed ? counts.removed
         : differences & Added ? counts.added
                               : counts.changed);
      return;
    }
    counts.same += !differences;
    for (size_t bit = 0; bit < counts.cosmetic.size(); ++bit)
      counts.cosmetic[bit] += differences >> bit & 1;
  };
  for (const Change &change : comparison.changesA)
    count(change.differences);
  for (uint32_t j = 0; j < comparison.b.size(); ++j)
    if (comparison.instructions.inA[j] == none)
      count(comparison.changesB[j].differences);
  return counts;
}

static Verdict judge(const Comparison &comparison) {
  const Program &a = comparison.a, &b = comparison.b;
  const Counts &counts = comparison.counts;
  if (counts.changed || counts.removed || counts.added || comparison.parametersDiffer)
    return Verdict::Changed;
  bool differs = counts.same != a.size() || a.architecture != b.architecture;
  for (size_t i = 0; i < a.resources.size(); ++i) {
    if (a.resources[i].amount == b.resources[i].amount)
      continue;
    if (a.resources[i].isInterface)
      return Verdict::Changed;
    differs = true;
  }
  return differs ? Verdict::Rearranged : Verdict::Identical;
}

Comparison::Comparison(const Program &a, const Program &b)
    : a(a), b(b), changesA(a.size()), changesB(b.size()),
      parametersDiffer(a.function.parameters != b.function.parameters) {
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
