// Orders a run of arithmetic so that the special-function unit always has work waiting.
#pragma once

#include "lifter/isa/Instruction.h"

namespace resass::lowering {

/// Whether `reorder` knows the instruction's latency and that it has no effect but on registers.
bool isReorderable(const isa::Instruction &instruction);

/// `run` in a new order, with new scheduling bits and its old addresses. No result of the
/// special-function unit may be on its way when it starts, unless a scoreboard in `waitMask` covers
/// it. Its own are covered by `scoreboards`, for which the next instruction must wait.
std::vector<isa::Instruction> reorder(std::span<const isa::Instruction> run, uint8_t waitMask,
                                      std::span<const uint8_t> scoreboards);

} // namespace resass::lowering
