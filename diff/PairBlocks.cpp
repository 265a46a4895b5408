// Blocks with unique contents are anchors. Between anchors, blocks are aligned in address order by
// what they share. What is left is paired wherever it lies, and last along the edges.

#include "diff/Matching.h"

#include <algorithm>

using namespace resass;
using namespace resass::diff;

namespace {

struct BlockContents {
  uint32_t block;
  /// The sorted shapes and mnemonics of its instructions.
  std::vector<Hash> features;
  Hash sum = 0;
  uint32_t depth;
};

std::vector<BlockContents> contentsOfBlocks(const Side &side) {
  std::vector<BlockContents> all;
  for (uint32_t index = 0; index < side.program.flow.blocks.size(); ++index) {
    if (side.program.isEmpty(index))
      continue;
    const flow::Block &block = side.program.flow.blocks[index];
    BlockContents contents{.block = index, .depth = side.program.loops.depthOf(index)};
    for (uint32_t i = block.begin; i < block.end; ++i) {
      // The padding at a function's end varies.
      if (side.program.code[i].mnemonic->name == "NOP" && i != block.begin)
        continue;
      contents.features.insert(contents.features.end(),
                               {side.prints.shape[i], side.prints.mnemonic[i]});
      contents.sum += side.prints.shape[i];
    }
    std::ranges::sort(contents.features);
    all.push_back(std::move(contents));
  }
  return all;
}

/// Grows with what two blocks share. Zero if that is under `percent` of them.
uint32_t likeness(const BlockContents &a, const BlockContents &b, size_t percent) {
  size_t total = a.features.size() + b.features.size(), shared = 0;
  if (200 * std::min(a.features.size(), b.features.size()) < percent * total)
    return 0;
  for (auto i = a.features.begin(), j = b.features.begin();
       i != a.features.end() && j != b.features.end();) {
    Hash x = *i, y = *j;
    shared += x == y;
    i += x <= y;
    j += y <= x;
  }
  return 200 * shared < percent * total ? 0 : 2 * shared + (a.depth == b.depth);
}

class BlockMatcher {
public:
  BlockMatcher(const Side &sideA, const Side &sideB)
      : programA(sideA.program), programB(sideB.program), a(contentsOfBlocks(sideA)),
        b(contentsOfBlocks(sideB)),
        result(programA.flow.blocks.size(), programB.flow.blocks.size()) {}

  Pairing run() {
    std::vector<Keyed> keys;
    for (uint32_t i = 0; i < a.size(); ++i)
      keys.push_back({a[i].sum, false, i});
    for (uint32_t j = 0; j < b.size(); ++j)
      keys.push_back({b[j].sum, true, j});
    Pairing unique(a.size(), b.size());
    for (auto [i, j] : uniquePairs(keys))
      unique.add(i, j);

    std::vector<uint32_t> anchors = unique.longestInOrder();
    for (uint32_t i = 0; i < a.size(); ++i)
      if (unique.inB[i] != none &&
          (a[i].features.size() >= telling || std::ranges::binary_search(anchors, i)))
        result.add(a[i].block, b[unique.inB[i]].block);
    size_t doneA = 0, doneB = 0;
    for (uint32_t i : anchors) {
      align(std::span(a).subspan(doneA, i - doneA),
            std::span(b).subspan(doneB, unique.inB[i] - doneB));
      doneA = i + 1;
      doneB = unique.inB[i] + 1;
    }
    align(std::span(a).subspan(doneA), std::span(b).subspan(doneB));
    pairDisplaced();
    pairAlongEdges();
    return std::move(result);
  }

private:
  using Blocks = std::span<const BlockContents>;
  /// The most pairs of blocks that are weighed against each other at once.
  static constexpr uint64_t largestTable = 1 << 17;
  /// A block with this many features isn't equal to another by chance.
  static constexpr size_t telling = 8;

  void align(Blocks rows, Blocks columns) {
    size_t width = columns.size() + 1;
    if (uint64_t{rows.size()} * columns.size() > largestTable) {
      align(rows.first(rows.size() / 2), columns.first(columns.size() / 2));
      align(rows.subspan(rows.size() / 2), columns.subspan(columns.size() / 2));
      return;
    }
    auto gain = [&](size_t i, size_t j) {
      return result.areFree(rows[i].block, columns[j].block) ? likeness(rows[i], columns[j], 25)
                                                             : 0;
    };
    // The best alignment of the blocks from i and j on.
    std::vector<uint32_t> table((rows.size() + 1) * width);
    auto best = [&](size_t i, size_t j) -> uint32_t & { return table[i * width + j]; };
    for (size_t i = rows.size(); i--;)
      for (size_t j = columns.size(); j--;)
        best(i, j) = std::max({best(i + 1, j), best(i, j + 1), best(i + 1, j + 1) + gain(i, j)});
    for (size_t i = 0, j = 0; i < rows.size() && j < columns.size();) {
      if (uint32_t here = gain(i, j); here && best(i, j) == best(i + 1, j + 1) + here)
        result.add(rows[i++].block, columns[j++].block);
      else
        ++(best(i, j) == best(i + 1, j) ? i : j);
    }
  }

  void pairDisplaced() {
    std::erase_if(a, [&](const BlockContents &each) { return result.inB[each.block] != none; });
    std::erase_if(b, [&](const BlockContents &each) { return result.inA[each.block] != none; });
    if (uint64_t{a.size()} * b.size() > largestTable)
      return;
    for (const BlockContents &row : a) {
      uint32_t best = 0, partner = none;
      for (const BlockContents &column : b) {
        uint32_t gain = result.inA[column.block] == none ? likeness(row, column, 75) : 0;
        if (gain > best) {
          best = gain;
          partner = column.block;
        }
      }
      if (partner != none)
        result.add(row.block, partner);
    }
  }

  void pairAlongEdges() {
    auto propose = [&](uint32_t i, uint32_t j) {
      if (result.areFree(i, j) && !programA.isEmpty(i) && !programB.isEmpty(j))
        result.add(i, j);
    };
    if (!programA.blockOf.empty() && !programB.blockOf.empty())
      propose(programA.blockOf[0], programB.blockOf[0]);
    for (uint32_t block = 0; block < result.inB.size(); ++block) {
      if (result.inB[block] == none)
        continue;
      const std::vector<uint32_t> &from = programA.flow.blocks[block].successors,
                                  &to = programB.flow.blocks[result.inB[block]].successors;
      for (size_t n = 0; from.size() == to.size() && n < from.size(); ++n)
        propose(from[n], to[n]);
    }
  }

  const Program &programA, &programB;
  std::vector<BlockContents> a, b;
  Pairing result;
};

} // namespace

Pairing diff::pairBlocks(const Side &a, const Side &b) { return BlockMatcher(a, b).run(); }

std::optional<Pairing> diff::pairBlocksByPlace(const Program &a, const Program &b) {
  if (!std::ranges::equal(a.flow.blocks, b.flow.blocks, {}, &flow::Block::successors,
                          &flow::Block::successors))
    return std::nullopt;
  Pairing pairs(a.flow.blocks.size(), b.flow.blocks.size());
  for (uint32_t block = 0; block < pairs.inB.size(); ++block)
    if (!a.isEmpty(block) && !b.isEmpty(block))
      pairs.add(block, block);
  return pairs;
}

Pairing diff::pairLoops(const Program &a, const Program &b, const Pairing &blocks) {
  // Paired blocks vote for their loops, each with its size.
  std::map<std::pair<uint32_t, uint32_t>, uint32_t> votes;
  for (uint32_t block = 0; block < blocks.inB.size(); ++block)
    if (blocks.inB[block] != none)
      votes[{a.loops.innermost[block], b.loops.innermost[blocks.inB[block]]}] +=
          a.flow.blocks[block].end - a.flow.blocks[block].begin;
  std::vector<std::pair<std::pair<uint32_t, uint32_t>, uint32_t>> ranked(votes.begin(),
                                                                         votes.end());
  std::ranges::stable_sort(ranked, std::greater(), [](const auto &vote) { return vote.second; });
  Pairing loops(a.loops.all.size(), b.loops.all.size());
  for (auto [pair, count] : ranked)
    if (pair.first != none && pair.second != none && loops.areFree(pair.first, pair.second))
      loops.add(pair.first, pair.second);
  return loops;
}
