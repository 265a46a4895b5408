// Times kernels against each other.
#pragma once

#include "verify/gpu/Device.h"

namespace resass::gpu {

/// Puts one launch on a stream.
using Enqueue = std::function<void(CUstream)>;

/// Microseconds a launch for each contender: the median of `rounds` replays of a graph that holds
/// `launches` launches. The order rotates, so that none always follows the same neighbour or meets
/// the same clock speed.
std::vector<double> timeLaunches(const std::vector<Enqueue> &contenders, int launches,
                                 unsigned rounds);

double median(std::vector<double> values);
double geometricMean(const std::vector<double> &values);

} // namespace resass::gpu
