// How a score function uses the numbers of its keys.
#pragma once

#include "dialects/tile/Tile.h"

namespace resass::schedule {

/// Whether `value`, in a map, is the key's number.
bool isKeyNumber(mlir::Value value);

/// Whether `conversion` is of the key's number, with only sums, differences and maxima between.
bool convertsKeys(thread::IntToFloatOp conversion);

} // namespace resass::schedule
