// The guard against outputs that lie over an input or over each other.
#pragma once

#include "dialects/tile/Tile.h"
#include "runtime/sidecar/Sidecar.h"

namespace resass::lowering {

/// An overlap within one of the original's blocks is valid for it, as a block stores after its last
/// load. A conversion has other tiles, so it takes only the overlap of a row with itself.
void guardOverlap(tile::KernelOp kernel, sidecar::Sidecar &sidecar);

} // namespace resass::lowering
