#include "diff/Loops.h"

#include <algorithm>

using namespace resass;
using namespace resass::diff;

namespace {
/// The dominator tree in preorder, in which the blocks that one dominates follow it.
struct Dominance {
  explicit Dominance(const flow::SsaPlan &plan)
      : position(plan.children.size()), size(plan.children.size(), 1) {
    for (std::vector pending(plan.roots.rbegin(), plan.roots.rend()); !pending.empty();) {
      uint32_t block = pending.back();
      pending.pop_back();
      position[block] = order.size();
      order.push_back(block);
      pending.insert(pending.end(), plan.children[block].rbegin(), plan.children[block].rend());
    }
    for (auto block = order.rbegin(); block != order.rend(); ++block)
      for (uint32_t child : plan.children[*block])
        size[*block] += size[child];
  }

  bool dominates(uint32_t a, uint32_t b) const { return position[b] - position[a] < size[a]; }

  std::vector<uint32_t> order, position, size;
};
} // namespace

Loops diff::findLoops(const flow::ControlFlow &flow, const flow::SsaPlan &plan) {
  size_t count = flow.blocks.size();
  Dominance dominance(plan);
  std::vector<std::vector<uint32_t>> predecessors(count);
  for (uint32_t block = 0; block < count; ++block)
    for (uint32_t successor : flow.blocks[block].successors)
      predecessors[successor].push_back(block);

  // Inner loops first. For each block, the nearest header around it other than itself.
  std::vector<uint32_t> around(count, none);
  std::vector<bool> isHeader(count);
  for (auto it = dominance.order.rbegin(); it != dominance.order.rend(); ++it) {
    uint32_t header = *it;
    std::vector<uint32_t> pending;
    for (uint32_t latch : predecessors[header])
      if (dominance.dominates(header, latch))
        pending.push_back(latch);
    isHeader[header] = !pending.empty() && (flow.blocks[header].isEntry ||
                                            pending.size() < predecessors[header].size());
    while (isHeader[header] && !pending.empty()) {
      uint32_t block = pending.back();
      pending.pop_back();
      while (around[block] != none)
        block = around[block];
      if (block == header || !dominance.dominates(header, block))
        continue;
      around[block] = header;
      pending.insert(pending.end(), predecessors[block].begin(), predecessors[block].end());
    }
  }

  Loops loops{.innermost = std::vector(count, none)};
  for (uint32_t block : dominance.order) {
    uint32_t outer = around[block] == none ? none : loops.innermost[around[block]];
    loops.innermost[block] = isHeader[block] ? uint32_t(loops.all.size()) : outer;
    if (isHeader[block])
      loops.all.push_back({block, outer, outer == none ? 1 : loops.all[outer].depth + 1});
  }
  return loops;
}

std::vector<uint32_t> diff::reversePostorder(const flow::ControlFlow &flow) {
  std::vector<uint32_t> order;
  std::vector<bool> seen(flow.blocks.size());
  std::vector<std::pair<uint32_t, size_t>> stack;
  for (uint32_t block = 0; block < flow.blocks.size(); ++block)
    if (flow.blocks[block].isEntry) {
      seen[block] = true;
      stack.emplace_back(block, 0);
    }
  while (!stack.empty()) {
    auto [block, next] = stack.back();
    const std::vector<uint32_t> &successors = flow.blocks[block].successors;
    ++stack.back().second;
    if (next == successors.size()) {
      order.push_back(block);
      stack.pop_back();
    } else if (!seen[successors[next]]) {
      seen[successors[next]] = true;
      stack.emplace_back(successors[next], 0);
    }
  }
  std::ranges::reverse(order);
  return order;
}

BlockOrder::BlockOrder(const flow::ControlFlow &flow)
    : blocks(reversePostorder(flow)), places(flow.blocks.size(), none) {
  for (uint32_t n = 0; n < blocks.size(); ++n)
    places[blocks[n]] = n;
  for (uint32_t block = 0; block < places.size(); ++block)
    if (places[block] == none) {
      places[block] = blocks.size();
      blocks.push_back(block);
    }
}
