// ptxas 13.0 can give away the registers of a product's factor after one iteration of a loop that
// uses it in every one. The result is wrong, and its log says nothing.
#pragma once

#include "lowering/ptxas/Steps.h"

namespace resass::lowering {

/// Whether the products over features all read the same `registers` values, each from one
/// instruction.
bool keepsHeldFactor(const MachineCode &machine, size_t registers);

} // namespace resass::lowering
