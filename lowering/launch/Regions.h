// The memory that a launch reads and writes, as far as the host can tell.
#pragma once

#include "dialects/tile/Tile.h"
#include "lowering/launch/Formula.h"

namespace resass::lowering {

/// The bytes at `low + sum(i[k] * stride[k]) + j`, for steps within each axis's span and `j` below
/// `runBytes`. All formulas but `exists` have 64 bits.
struct MemoryRegion {
  struct Axis {
    /// Neither is negative. The span is the distance from the first step to the last.
    Formula stride, span;
  };

  Formula exists;
  Formula low, end, runBytes;
  std::vector<Axis> axes;
  /// Where the first and the last block have row 0, and the step to row 1.
  Formula firstStart, lastStart, rowStride;
  /// Single words have none.
  std::optional<tile::Access> access;

  bool isWritten() const { return access && mlir::isa<tile::StoreOp>(access->op); }
};

struct LaunchRegions {
  std::vector<MemoryRegion> views;
  /// For each load of single words, the first that it reads.
  std::vector<MemoryRegion> words;
};

/// An index is taken to run between its values in the grid's first and last block. A word in device
/// memory counts as zero, and a view whose rows depend on one has at least one. So a region may be
/// smaller than what is touched, and never reaches past a tensor. The pass
/// `check-overlap` tests the rest on the device.
LaunchRegions findRegions(tile::KernelOp kernel, sidecar::ExprPool &pool);

} // namespace resass::lowering
