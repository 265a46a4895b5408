// Fits the cost model to the tuner's times. See docs/reference/tuning.md.
#pragma once

#include <string>

namespace resass::lowering {

/// From a `resass-tuning-times` document to a `resass-tuning-costs` one. Throws InputError.
std::string fitCosts(std::string_view times);

} // namespace resass::lowering
