// Times converted kernels against their originals.
#pragma once

#include "tests/gpu/Contender.h"

namespace resass::gpu {

struct TimingOptions {
  unsigned rounds = 8;
  std::string csvPath;
};

/// Pairings of one mask, which share their original.
using Field = std::vector<Pairing>;

/// Prints a table and geometric means for each field, and means over all fields for the pairings
/// that stand at the same place in each.
void timeFields(const std::vector<Field> &fields, const std::vector<Case> &cells, uint64_t seed,
                const TimingOptions &options);

} // namespace resass::gpu
