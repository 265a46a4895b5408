// A part of a map that depends on one vector alone needn't run for each of the map's rows.
#pragma once

#include "dialects/tile/Tile.h"

namespace resass::schedule {

/// If a map is the only user of `vector`, and first computes one word from that and from values
/// outside its loop, moves that code to the empty `function`. The map then expects that word.
void extractFunction(mlir::Value vector, mlir::Region &function);

} // namespace resass::schedule
