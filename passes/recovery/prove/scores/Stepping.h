// How the original steps through its keys. No result depends on it, but rounding does.
#pragma once

#include "passes/recovery/prove/Window.h"

namespace resass::recovery {

/// Sets `isDescending` and `alignment` of `program`. The first coverage is of the longest path.
/// If a guard can give the `wanted` alignment, it is added.
void noteStepping(Algebra &algebra, llvm::ArrayRef<Coverage> coverages, unsigned wanted,
                  TileProgram &program);

} // namespace resass::recovery
