// Rows that are gathered or scattered through tables of indices.
#pragma once

#include "passes/recovery/raise/Placement.h"

namespace resass::recovery {

/// As `placeRows(accesses)`, but the rows may also lie where words from tables say. `placeTable`
/// takes the distinct reads of one table, in the order in which the accesses use them.
Placement placeThroughTables(Algebra &algebra, llvm::ArrayRef<Access> accesses,
                             llvm::function_ref<Placement(llvm::ArrayRef<Expr>)> placeTable,
                             llvm::function_ref<Placement(llvm::ArrayRef<Access>)> placeRows);

} // namespace resass::recovery
