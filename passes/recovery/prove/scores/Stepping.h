// How the original steps through its keys. No result depends on it, but rounding does.
#pragma once

#include "passes/recovery/prove/Window.h"

namespace resass::recovery {

/// Sets `isDescending` and `alignment` of `program`. The first coverage is of the longest path.
void noteStepping(llvm::ArrayRef<Coverage> coverages, TileProgram &program);

} // namespace resass::recovery
