#pragma once

#include "dialects/tile/Tile.h"

namespace resass::schedule {

/// The axis along which `join-planes` can join a program's planes, if it has the shape for that:
/// each plane is one block of rows, and those are all found through tables.
std::optional<unsigned> axisToJoin(tile::KernelOp kernel);

} // namespace resass::schedule
