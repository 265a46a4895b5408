// Apart from Tile.h, as recovery's engine needs it and none of MLIR's headers.
#pragma once

#include <cstdint>

namespace resass::tile {

/// The steps of an `aligned` loop begin at multiples of this.
constexpr int64_t keyAlignment = 32;

} // namespace resass::tile
