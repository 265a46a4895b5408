// Which kernels that already use Hopper's tensor cores are better left alone.
#pragma once

#include "dialects/tile/Tile.h"
#include "lowering/Compile.h"

namespace resass::lowering {

/// Whether per-thread IR has a `wgmma`.
bool usesGroupProducts(mlir::ModuleOp module);
/// For the program of such a kernel: throws Decline if conversions of its kind have been measured
/// to be slower, unless `options` ask for a tile.
void requireGain(tile::KernelOp kernel, const CompileOptions &options);

} // namespace resass::lowering
