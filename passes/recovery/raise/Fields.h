// Compilers take a word apart with shifts, masks and permutations of bytes, and choose anew for
// each element. This follows the bits instead.

#pragma once

#include "passes/recovery/symbolic/Rewrite.h"

namespace resass::recovery {

/// Gives one spelling to a widened bf16, and to a code of four bits within an element of
/// `packedBits`, 8 or 32. A code's shift is a List of one constant, which may differ from place to
/// place in a tile. It doesn't look into products, addresses or what `isClosed`.
Rewriter spellingFields(Terms &terms, unsigned packedBits, std::function<bool(Expr)> isClosed);

} // namespace resass::recovery
