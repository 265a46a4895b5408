// Apart from Tile.h, as recovery's engine needs it and none of MLIR's headers.
#pragma once

#include <cstdint>

namespace resass::tile {

/// An axis is named by its role. Rows and columns are shared out among the blocks, keys are what a
/// loop walks, and features are always whole.
enum class Axis : uint8_t { Row, Key, Feature, Column };

/// The steps of an `aligned` loop begin at multiples of this.
constexpr int64_t keyAlignment = 32;

} // namespace resass::tile
