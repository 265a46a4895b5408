#pragma once

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace resass::schedule {

/// Gives tiles for which `loop` makes no step a path of their own, which loads nothing and stores
/// what follows from the first state. On the other path the loop is marked as nonempty.
void separateEmptyTiles(mlir::scf::ForOp loop);

} // namespace resass::schedule
