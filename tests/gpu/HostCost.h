// Times the host's side of stream launches.
#pragma once

#include "tests/gpu/Contender.h"

namespace resass::gpu {

/// Prints the microseconds that each conversion and its original take to enqueue.
void timeEnqueueing(const std::vector<Pairing> &pairings, uint64_t seed);

} // namespace resass::gpu
