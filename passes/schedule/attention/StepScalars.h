// What a score function computes from a key's block is the same for a whole step.
#pragma once

#include "dialects/tile/Tile.h"

namespace resass::schedule {

/// The keys of the smallest such block that could hold a step, or zero.
int64_t keysOfBlock(tile::KernelOp kernel);

/// Moves that code out of the maps, if each step lies within a block.
void hoistStepScalars(tile::KernelOp kernel);

} // namespace resass::schedule
