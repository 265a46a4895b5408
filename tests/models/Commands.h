// What resass-probe does.
#pragma once

#include "tests/models/Recording.h"

namespace resass::probe {

/// Probes without results, for the forms that `libraries` use and those of the description.
Sample choose(std::span<const std::string> libraries);

/// Runs the probes on the first GPU, each on `scale` times its full number of blocks, and writes a
/// Recording to standard output. Returns false if there is no Hopper GPU.
bool record(const Sample &sample, unsigned scale);

/// A cubin whose one kernel begins with the probe's code.
std::vector<uint8_t> buildCubin(const Probe &probe);

} // namespace resass::probe
