// The thread dialect's ops on memory, warps and barriers.
#pragma once

#include "dialects/thread/Thread.h"
#include "mlir/IR/SymbolTable.h"

#include "dialects/thread/MachineEnums.h.inc"

#define GET_OP_CLASSES
#include "dialects/thread/MachineOps.h.inc"

namespace resass::thread {

/// How many sets of lanes a warp has. The last one is not the hardware's.
inline constexpr unsigned laneSets = 17;

} // namespace resass::thread
