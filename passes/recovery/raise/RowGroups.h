// A tile's rows may be a few heads of each of several tokens:
//
//   address(row) = origin + (row / size) * groupStride + (row % size) * stride
//
// The rows with one remainder then lie on a plain lattice, and all those lattices are alike.
#pragma once

#include "passes/recovery/raise/Placement.h"

namespace resass::recovery {

using RowPlacer = llvm::function_ref<Placement(llvm::ArrayRef<Access>)>;

/// What `placeRows` gives, or else rows in groups. If they aren't that either, its decline stands.
/// Unless the accesses `areOrdered` by rows and columns, they are put in the order of memory.
/// `given` holds wherever they are made.
Placement placeInGroups(Algebra &algebra, llvm::ArrayRef<Access> accesses, unsigned width,
                        bool areOrdered, Expr given, RowPlacer placeRows);

} // namespace resass::recovery
