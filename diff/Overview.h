// A function's outline, for comparing two that share few instructions.
#pragma once

#include "diff/Effects.h"

namespace resass::diff {

/// The number of instructions in each category. They count the code, not how often it runs.
using Mix = std::array<uint32_t, categoryNames.size()>;

/// The code that only some of a block's warps run.
struct Role {
  /// "math", "producer" or "warps", after what it does. The first role is "all warps".
  const char *name;
  /// What it asks for with USETMAXREG, or 0.
  uint32_t registers = 0;
  Mix mix{};
};

/// A run of a loop's instructions: barriers, or the work between them.
struct Stage {
  /// "wait", "signal", "product", "special", "copy", "memory" or "arithmetic".
  const char *kind;
  uint32_t first, count = 0;
  /// Its tensor, memory, special-function and barrier instructions by mnemonic.
  std::map<std::string_view, uint32_t> mnemonics;
};

struct LoopOverview {
  uint32_t role = 0;
  /// It only polls, or issues an instruction lane by lane. Its code counts as its parent's.
  bool isWait = false;
  /// Its own blocks, in the order in which a turn passes them.
  std::vector<uint32_t> blocks;
  /// Of those blocks.
  Mix mix{};
  std::vector<Stage> stages;
};

struct Overview {
  std::vector<Role> roles;
  /// For each block.
  std::vector<uint32_t> roleOf;
  /// For each of the program's loops.
  std::vector<LoopOverview> loops;
};

Overview overviewOf(const Program &program);

} // namespace resass::diff
