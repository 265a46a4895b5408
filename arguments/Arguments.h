// What a caller needs to know of a kernel's parameters, read off its tile program.
#pragma once

#include "dialects/tile/Tile.h"
#include "runtime/sidecar/Arguments.h"

namespace resass::arguments {

/// Declines if a view's place or the window needs more than a sidecar's expressions can say.
sidecar::Arguments describeArguments(tile::KernelOp kernel);

/// Declines unless each output lies behind a parameter.
sidecar::Outputs describeOutputs(tile::KernelOp kernel);

/// The real parameters that stand for the softmax's scale, by offset, each with its value at a
/// scale of 1. `weights` is what the values are multiplied by.
std::map<uint32_t, double> findScales(tile::KernelOp kernel, mlir::Value weights);

} // namespace resass::arguments
