// A state has a term for each slot and thread, and is copied at every fork. But most values end in
// the block that makes them, so they can take turns in a few slots.
#pragma once

#include "passes/recovery/execute/Program.h"

namespace resass::recovery {

/// Renumbers a program that has one slot for each value. No result shares a slot with an operand of
/// its statement, and no value inside a loop with one outside.
void shareSlots(Program &program);

} // namespace resass::recovery
