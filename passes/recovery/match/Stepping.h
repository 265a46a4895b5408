// How the original steps through its keys. No result depends on it, but rounding does.
#pragma once

#include "passes/recovery/match/Window.h"

namespace resass::recovery {

/// Sets `isDescending` and `isAligned` of `attention`. The first coverage is of the longest path.
void noteStepping(llvm::ArrayRef<Coverage> coverages, Attention &attention);

} // namespace resass::recovery
