// What the report makes of a kernel that ran unconverted.
#pragma once

#include "runtime/exec/Ledger.h"

namespace resass::exec {

/// By its decline, or else by its name, which is all that a closed library shows. It decides what
/// the user is told, and never what runs.
bool seemsToBeAttention(const Label &label);

/// Sentences for the user, or empty if there is nothing to try.
std::string adviseOn(const Label &label);

} // namespace resass::exec
