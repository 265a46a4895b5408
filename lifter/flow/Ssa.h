// Where SSA form needs block arguments.
#pragma once

#include "lifter/flow/ControlFlow.h"

namespace resass::flow {

struct SsaPlan {
  /// For each block, the registers that are live at its start and whose value depends on the way
  /// that control came. In an entry or an unreachable block, all that are live.
  std::vector<RegisterSet> arguments;
  /// The dominator tree. A register that is no argument has the value that it had at the end of
  /// the parent.
  std::vector<std::vector<uint32_t>> children;
  std::vector<uint32_t> roots;
};

SsaPlan planSsa(std::span<const isa::Instruction> code, const ControlFlow &flow);

} // namespace resass::flow
