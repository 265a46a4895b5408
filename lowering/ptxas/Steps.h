// A converted function's machine code, and its loops over steps.
#pragma once

#include "lifter/flow/ControlFlow.h"

namespace resass::lowering {

struct MachineCode {
  isa::Arch arch;
  std::vector<isa::Instruction> code;
  flow::ControlFlow graph;
};

/// Nothing if the function has an instruction that resass doesn't know.
std::optional<MachineCode> decodeWhole(const Cubin &cubin, const Function &function);

/// Whether the shortest loop with a product in it may read or write local memory.
bool spillsInSteps(const MachineCode &machine);

} // namespace resass::lowering
