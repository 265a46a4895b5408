// A kernel may store a tile in the order in which its threads hold it, for another kernel to undo.

#pragma once

#include "passes/recovery/raise/Agreement.h"

namespace resass::recovery {

/// As on a tile.store: the tile's rows, and then how many lines and columns further an element lies
/// for each bit of its row, and for each of its column.
using Shuffle = std::vector<int64_t>;

/// Puts the results of a product in the order of its factors in memory, and says where they were.
/// It is empty if `values` stay as they are. The rule for products then checks the order.
Shuffle unshuffle(Algebra &algebra, Matrix &values);

/// The product nearest to the top of `value`. Row sums lead to products too, but further down.
Expr nearestProduct(Expr value);

} // namespace resass::recovery
