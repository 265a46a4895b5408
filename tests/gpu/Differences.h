// Compares everything that two kernels wrote, guard bands included, and says where they differ.
#pragma once

#include "tests/gpu/Problem.h"

namespace resass::gpu {

/// Lines for a reader, or nothing if the outputs agree up to rounding. NaN agrees with NaN, and
/// memory that neither kernel wrote agrees.
std::string describeDifferences(const Outputs &expected, const Outputs &actual);

} // namespace resass::gpu
