// Checks a converted kernel against its original and against float64.
#pragma once

#include "tests/gpu/Contender.h"

namespace resass::gpu {

/// Prints the failures and a summary, and if `verbose` a line for each case.
bool checkPairing(const Pairing &pairing, const std::vector<Case> &cases, uint64_t seed,
                  bool verbose);

} // namespace resass::gpu
