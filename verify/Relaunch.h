// What the runtime does with a sidecar, done for the CPU machine.
#pragma once

#include "lifter/container/Cubin.h"
#include "runtime/sidecar/Sidecar.h"
#include "verify/machine/Machine.h"

namespace resass::verify {

/// The runtime would not launch this.
class Refusal : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// The guards that the original's launch breaks.
std::vector<const sidecar::Guard *> brokenGuards(const sidecar::Sidecar &sidecar,
                                                 const machine::Launch &original);

/// The original's block size, which a guard fixes.
std::optional<machine::Dimensions> guardedBlock(const sidecar::Sidecar &sidecar);

/// The launch of `entry`, which is `function`, in place of `original`. It needn't be the entry that
/// the rule picks. Throws Refusal, or InputError if the function takes other parameters.
machine::Launch relaunch(const sidecar::Sidecar &sidecar, const sidecar::Entry &entry,
                         const Function &function, const machine::Launch &original);

} // namespace resass::verify
