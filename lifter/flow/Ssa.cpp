// Pruned SSA: dominators by Cooper, Harvey and Kennedy's iteration, then arguments at the iterated
// dominance frontiers of the definitions, for all registers at once.

#include "lifter/flow/Ssa.h"

#include <algorithm>

using namespace resass;
using namespace resass::flow;

namespace {
class SsaPlanner {
public:
  SsaPlanner(std::span<const isa::Instruction> code, const ControlFlow &flow)
      : code(code), flow(flow), origin(flow.blocks.size()), nodes(origin + 1) {}

  SsaPlan run() {
    order();
    findDominators();
    findLiveRegisters();
    SsaPlan plan{.arguments = placeArguments()};
    plan.children.resize(origin);
    for (uint32_t block = 0; block < origin; ++block)
      (nodes[block].parent == origin ? plan.roots : plan.children[nodes[block].parent])
          .push_back(block);
    return plan;
  }

private:
  static constexpr uint32_t none = UINT32_MAX;

  struct Node {
    std::vector<uint32_t> predecessors;
    uint32_t postorder = none, parent = none;
    bool seen = false;
    RegisterSet written, live;
  };

  /// Numbers the blocks in postorder. Entries and unreachable blocks hang from a common origin.
  void order() {
    for (uint32_t block = 0; block < origin; ++block)
      for (uint32_t successor : flow.blocks[block].successors)
        nodes[successor].predecessors.push_back(block);
    for (uint32_t block = 0; block < origin; ++block)
      if (flow.blocks[block].isEntry)
        searchFrom(block);
    for (uint32_t block = 0; block < origin; ++block)
      if (!nodes[block].seen)
        searchFrom(block);
    nodes[origin].postorder = origin;
    nodes[origin].parent = origin;
  }

  void searchFrom(uint32_t root) {
    nodes[root].predecessors.push_back(origin);
    if (std::exchange(nodes[root].seen, true))
      return;
    for (std::vector<std::pair<uint32_t, size_t>> stack{{root, 0}}; !stack.empty();) {
      auto &[block, next] = stack.back();
      const std::vector<uint32_t> &successors = flow.blocks[block].successors;
      if (next == successors.size()) {
        nodes[block].postorder = postorder.size();
        postorder.push_back(block);
        stack.pop_back();
      } else if (uint32_t successor = successors[next++];
                 !std::exchange(nodes[successor].seen, true)) {
        stack.emplace_back(successor, 0);
      }
    }
  }

  uint32_t commonDominator(uint32_t a, uint32_t b) const {
    while (a != b) {
      uint32_t &lower = nodes[a].postorder < nodes[b].postorder ? a : b;
      lower = nodes[lower].parent;
    }
    return a;
  }

  void findDominators() {
    for (bool changed = true; changed;) {
      changed = false;
      for (auto block = postorder.rbegin(); block != postorder.rend(); ++block) {
        const std::vector<uint32_t> &predecessors = nodes[*block].predecessors;
        uint32_t parent = none;
        // Deepest first, so that a join of many early exits climbs the tree only once.
        for (auto it = predecessors.rbegin(); it != predecessors.rend(); ++it)
          if (nodes[*it].parent != none)
            parent = parent == none ? *it : commonDominator(parent, *it);
        changed |= std::exchange(nodes[*block].parent, parent) != parent;
      }
    }
  }

  void findLiveRegisters() {
    for (uint32_t block = 0; block < origin; ++block) {
      Node &node = nodes[block];
      for (uint32_t i = flow.blocks[block].begin; i < flow.blocks[block].end; ++i) {
        forEachInput(code[i], [&](RegisterId id) {
          if (!node.written[id])
            node.live.set(id);
        });
        if (auto handover = flow.handovers.find(i); handover != flow.handovers.end()) {
          node.live |= handover->second.reads & ~node.written;
          node.written |= handover->second.writes;
        }
        forEachWritten(code[i], [&](RegisterId id) { node.written.set(id); });
      }
    }
    for (bool changed = true; changed;) {
      changed = false;
      for (uint32_t block : postorder) {
        RegisterSet live = nodes[block].live;
        for (uint32_t successor : flow.blocks[block].successors)
          live |= nodes[successor].live & ~nodes[block].written;
        changed |= std::exchange(nodes[block].live, live) != live;
      }
    }
  }

  /// A join is in the frontier of each block from a predecessor up to the join's dominator.
  std::vector<RegisterSet> placeArguments() const {
    std::vector<RegisterSet> arguments(origin);
    for (bool changed = true; changed;) {
      changed = false;
      std::vector<uint32_t> visitedFor(origin, none);
      for (auto join = postorder.rbegin(); join != postorder.rend(); ++join) {
        const Node &node = nodes[*join];
        RegisterSet differing;
        if (node.parent == origin)
          differing.set();
        else
          for (uint32_t block : node.predecessors)
            for (; block != node.parent && std::exchange(visitedFor[block], *join) != *join;
                 block = nodes[block].parent)
              differing |= nodes[block].written | arguments[block];
        differing &= node.live;
        changed |= std::exchange(arguments[*join], differing) != differing;
      }
    }
    return arguments;
  }

  std::span<const isa::Instruction> code;
  const ControlFlow &flow;
  /// The index of the node that precedes all roots.
  uint32_t origin;
  std::vector<Node> nodes;
  std::vector<uint32_t> postorder;
};
} // namespace

SsaPlan flow::planSsa(std::span<const isa::Instruction> code, const ControlFlow &flow) {
  return SsaPlanner(code, flow).run();
}
