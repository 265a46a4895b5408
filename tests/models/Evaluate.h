// A probe's results by the product's own path: lift, give meaning, run on the CPU.
#pragma once

#include "tests/models/Probe.h"

namespace resass::probe {

/// Throws Decline if resass has no meaning or no model for the instruction, and
/// std::logic_error if the run goes wrong.
std::vector<uint32_t> evaluate(const Probe &probe, unsigned blocks);

} // namespace resass::probe
