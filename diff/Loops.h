#pragma once

#include "diff/Pairing.h"
#include "lifter/flow/Ssa.h"

namespace resass::diff {

struct Loop {
  /// The block that dominates the others.
  uint32_t header;
  uint32_t parent = none;
  /// 1 for an outermost loop.
  uint32_t depth = 1;
};

/// The natural loops of a function. A cycle with several entries is none, and nor is the branch to
/// itself with which ptxas ends a function.
struct Loops {
  uint32_t depthOf(uint32_t block) const {
    return innermost[block] == none ? 0 : all[innermost[block]].depth;
  }

  /// A loop comes after its parent, and otherwise in address order.
  std::vector<Loop> all;
  /// For each block, its loop or `none`.
  std::vector<uint32_t> innermost;
};

Loops findLoops(const flow::ControlFlow &flow, const flow::SsaPlan &plan);

/// The blocks that the function's entries reach, each before its successors unless they loop back.
std::vector<uint32_t> reversePostorder(const flow::ControlFlow &flow);

/// All blocks: in reverse postorder, and then those that nothing reaches.
struct BlockOrder {
  explicit BlockOrder(const flow::ControlFlow &flow);

  bool isLate(uint32_t from, uint32_t to) const { return places[from] >= places[to]; }

  std::vector<uint32_t> blocks, places;
};

} // namespace resass::diff
