#pragma once

#include "lifter/container/Cubin.h"

#include <map>

namespace resass::lowering {

/// By a function's section, the source line of each of its instructions, or 0. It reads the DWARF
/// line table as ptxas writes it. LLVM's reader doesn't know a cubin's relocations.
std::map<uint32_t, std::vector<uint32_t>> readLineTable(const Cubin &cubin);

} // namespace resass::lowering
