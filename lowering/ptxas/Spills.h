#pragma once

#include "lifter/container/Cubin.h"

namespace resass::lowering {

/// Whether the shortest loop with a product in it may read or write local memory.
bool spillsInSteps(const Cubin &cubin, const Function &function);

} // namespace resass::lowering
