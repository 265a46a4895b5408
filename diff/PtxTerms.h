#pragma once

#include "diff/PtxListing.h"

namespace resass::diff {

/// Whether both have the same graph, declarations and instructions with effects, in one order and
/// with equal terms as operands. A register limit makes nvcc move and repeat the others.
bool doTheSame(const PtxListing &a, const PtxListing &b);

} // namespace resass::diff
