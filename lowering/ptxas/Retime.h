// Improves ptxas's machine code in place, with our own encoder.
#pragma once

#include "lowering/Compile.h"

namespace resass::lowering {

/// Reorders each run of arithmetic that is rich in special functions, and moves the addresses in
/// `origins` along. A function stays as it is unless all of it decodes and the result has no
/// hazard.
void retime(std::vector<uint8_t> &cubin, std::vector<Origin> &origins);

} // namespace resass::lowering
