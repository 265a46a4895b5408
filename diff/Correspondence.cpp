#include "diff/Correspondence.h"

#include <algorithm>
#include <utility>

using namespace resass;
using namespace resass::diff;

/// The first block with a partner that control reaches from `block` by running on.
static uint32_t firstPaired(const Program &program, const std::vector<uint32_t> &partners,
                            uint32_t block) {
  while (block != none && partners[block] == none)
    block = program.next(block);
  return block;
}

Correspondence::Correspondence(const Program &a, const Program &b, const Pairing &blocks,
                               const Pairing &instructions)
    : a(a), b(b), blocks(blocks), instructions(instructions) {
  for (uint32_t i = 0; i < a.size(); ++i)
    if (instructions.inB[i] != none)
      zipInputs(a.values.inputsOf(i), b.values.inputsOf(instructions.inB[i]),
                [&](uint8_t, uint32_t x, uint32_t y) {
                  if (a.values.all[x].merges() && b.values.all[y].merges())
                    mergeOf(x, y);
                });
  // Loops make this circular, so all are taken to hold until one fails. Checking one adds others.
  std::vector<uint32_t> failed;
  for (uint32_t index = 0; index < merges.size(); ++index)
    if (!checkMerge(index))
      failed.push_back(index);
  while (!failed.empty()) {
    Merge &merge = merges[failed.back()];
    failed.pop_back();
    if (std::exchange(merge.holds, false))
      failed.insert(failed.end(), merge.dependents.begin(), merge.dependents.end());
  }
}

uint32_t Correspondence::mergeOf(uint32_t inA, uint32_t inB) {
  auto [known, isNew] = mergeIndex.try_emplace({inA, inB}, merges.size());
  if (isNew)
    merges.push_back({inA, inB});
  return known->second;
}

bool Correspondence::sameDefinition(const Value &left, const Value &right) const {
  if (left.kind != right.kind)
    return false;
  switch (left.kind) {
  case Value::Kind::Initial:
    // A kernel starts with nothing in its registers. Other code gets its arguments in them.
    return left.reg == right.reg ||
           (a.function.isKernel && b.function.isKernel && !left.place && !right.place);
  case Value::Kind::Result:
    return instructions.inB[left.place] == right.place &&
           (a.flow.handovers.contains(left.place) ? left.reg == right.reg
                                                  : left.ordinal == right.ordinal);
  case Value::Kind::Join:
    return sameBlock(left.place, right.place);
  case Value::Kind::Returned:
    return instructions.inB[left.place] == right.place;
  }
  return false;
}

bool Correspondence::checkMerge(uint32_t index) {
  // Unrelated functions could otherwise pair every join with every other.
  if (index > 8 * (a.values.all.size() + b.values.all.size()))
    return false;
  const Value &left = a.values.all[merges[index].inA], &right = b.values.all[merges[index].inB];
  if (!sameDefinition(left, right) || left.incoming.size() != right.incoming.size())
    return false;
  for (size_t n = 0; n < left.incoming.size(); ++n) {
    auto [from, x] = left.incoming[n];
    if (from < a.size()) {
      from = instructions.inB[from];
      if (from == none)
        return false;
    }
    auto other = right.incoming[n].from == from
                     ? right.incoming.begin() + n
                     : std::ranges::find(right.incoming, from, &Value::Incoming::from);
    if (other == right.incoming.end())
      return false;
    if (a.values.all[x].merges() && b.values.all[other->value].merges()) {
      uint32_t source = mergeOf(x, other->value);
      merges[source].dependents.push_back(index);
    } else if (!sameDefinition(a.values.all[x], b.values.all[other->value])) {
      return false;
    }
  }
  return true;
}

bool Correspondence::sameValue(uint32_t inA, uint32_t inB) const {
  const Value &left = a.values.all[inA], &right = b.values.all[inB];
  if (left.merges() && right.merges())
    return merges[mergeIndex.at({inA, inB})].holds;
  return sameDefinition(left, right);
}

bool Correspondence::sameBlock(uint32_t inA, uint32_t inB) const {
  inA = firstPaired(a, blocks.inB, inA);
  inB = firstPaired(b, blocks.inA, inB);
  return inA == none ? inB == none : blocks.inB[inA] == inB;
}

bool Correspondence::sameLabel(uint32_t inA, uint32_t inB) const {
  bool startsA = a.flow.blocks[a.blockOf[inA]].begin == inA,
       startsB = b.flow.blocks[b.blockOf[inB]].begin == inB;
  if (startsA && startsB)
    return sameBlock(a.blockOf[inA], b.blockOf[inB]);
  // Inside a block, a label follows a call or a BSYNC, or is a LEPC's own address.
  return (inA && inB && instructions.inB[inA - 1] == inB - 1) || instructions.inB[inA] == inB;
}

Pairing Correspondence::pairValues() const {
  Pairing values(a.values.all.size(), b.values.all.size());
  for (uint32_t i = 0; i < a.size(); ++i) {
    if (instructions.inB[i] == none || a.flow.handovers.contains(i))
      continue;
    Run left = a.values.results[i], right = b.values.results[instructions.inB[i]];
    for (uint32_t n = 0; n < std::min(left.count, right.count); ++n)
      values.add(left.first + n, right.first + n);
  }
  for (const Merge &merge : merges)
    if (merge.holds && values.areFree(merge.inA, merge.inB))
      values.add(merge.inA, merge.inB);
  return values;
}
