// Undoes choices that a compiler makes anew for each element, so that elements can be compared.
#pragma once

#include "passes/recovery/symbolic/Rewrite.h"

namespace resass::recovery {

/// Splits each fused multiply-add of scores in two. That changes a rounding.
Rewriter unfusing(Terms &terms);

/// `function` with each addition of a product fused.
Expr fused(Terms &terms, Expr function);

} // namespace resass::recovery
