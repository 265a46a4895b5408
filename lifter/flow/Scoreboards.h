// Finds reads of a register whose variable-latency producer may not have finished.
#pragma once

#include "lifter/flow/Registers.h"

namespace resass::flow {

struct ScheduledBlock {
  std::vector<const isa::Instruction *> instructions;
  std::vector<uint32_t> successors;
};

struct Hazard {
  /// The reader's block, and its place there.
  uint32_t block, index;
  RegisterId id;
  const isa::Instruction *producer;
};

/// The results of one unit arrive in order, so ptxas often sets a scoreboard on the last alone.
/// The groups are those that its code relies on.
std::string_view unitOf(const isa::Mnemonic &mnemonic);

/// At most one hazard for each instruction, in the order of `blocks`.
std::vector<Hazard> findHazards(const std::vector<ScheduledBlock> &blocks);

} // namespace resass::flow
