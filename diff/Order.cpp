// Reordering is harmless only as far as no effect and no wait depends on the order.

#include "diff/Classify.h"
#include "diff/Effects.h"
#include "lifter/flow/Scoreboards.h"

#include <algorithm>

using namespace resass;
using namespace resass::diff;

/// Sorts the block's instructions with effects into B's order, and checks each exchange.
static void checkExchanges(Comparison &comparison, uint32_t block) {
  // An instruction that passes more than this many is reported without a look at the rest.
  constexpr size_t farthest = 1024;
  struct Effectful {
    uint32_t index, partner;
    Effects effects;
  };
  const Program &a = comparison.a;
  std::vector<Effectful> sorted;
  for (uint32_t i = a.flow.blocks[block].begin; i < a.flow.blocks[block].end; ++i) {
    Effectful entry{i, comparison.instructions.inB[i], effectsOf(a, i)};
    if (entry.partner == none || entry.effects.isPure())
      continue;
    std::vector<Change> &changes = comparison.changesA;
    if (comparison.b.blockOf[entry.partner] != comparison.blocks.inB[block]) {
      changes[i].differences |= Order;
      continue;
    }
    auto place = std::ranges::upper_bound(sorted, entry.partner, {}, &Effectful::partner);
    if (static_cast<size_t>(sorted.end() - place) > farthest)
      changes[i].differences |= Order;
    else
      for (auto passed = place; passed != sorted.end(); ++passed)
        if (conflict(a, passed->index, passed->effects, i, entry.effects))
          changes[changes[i].differences & Reordered ? i : passed->index].differences |= Order;
    sorted.insert(place, entry);
  }
}

/// For each instruction, whether it reads a register without waiting for its producer.
static std::vector<bool> findUnawaited(const Program &program) {
  std::vector<flow::ScheduledBlock> blocks;
  for (const flow::Block &block : program.flow.blocks) {
    blocks.push_back({.successors = block.successors});
    for (uint32_t i = block.begin; i < block.end; ++i)
      blocks.back().instructions.push_back(&program.code[i]);
  }
  std::vector<bool> isUnawaited(program.size());
  for (const flow::Hazard &hazard : flow::findHazards(blocks))
    isUnawaited[program.flow.blocks[hazard.block].begin + hazard.index] = true;
  return isUnawaited;
}

void diff::classifyOrder(Comparison &comparison) {
  const Program &a = comparison.a, &b = comparison.b;
  const std::vector<uint32_t> &partners = comparison.instructions.inB;
  std::vector<Change> &changes = comparison.changesA;
  std::vector<uint32_t> inOrder = comparison.instructions.longestInOrder();
  for (uint32_t i = 0; i < a.size(); ++i)
    if (partners[i] != none && (!std::ranges::binary_search(inOrder, i) ||
                                comparison.blocks.inB[a.blockOf[i]] != b.blockOf[partners[i]]))
      changes[i].differences |= Reordered;
  uint16_t found = 0;
  for (const Change &change : changes)
    found |= change.differences;

  for (uint32_t block = 0; found & Reordered && block < a.flow.blocks.size(); ++block)
    checkExchanges(comparison, block);
  if (!found && inOrder.size() == std::max(a.size(), b.size()))
    return;
  std::vector<bool> left = findUnawaited(a), right = findUnawaited(b);
  for (uint32_t i = 0; i < a.size(); ++i)
    if (left[i] != (partners[i] != none && right[partners[i]]))
      changes[i].differences |= Wait;
  for (uint32_t j = 0; j < b.size(); ++j)
    if (right[j] && comparison.instructions.inA[j] == none)
      comparison.changesB[j].differences |= Wait;
}
