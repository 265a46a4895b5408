// How far the special-function unit may be from its model. Everything else must be exact.
#pragma once

#include "tests/models/Probe.h"

namespace resass::probe {

/// A result is within a bound if it meets either figure. NaNs and infinities must be exact.
struct Distance {
  /// In units of the last place.
  double ulps = 0;
  double absolute = 0;
};

/// Nothing if the instruction is exact.
std::optional<Distance> boundOf(const Probe &probe);

/// Whether two result words are within the probe's bound. Raises `worst` by the figure that
/// applies.
bool isWithin(const Probe &probe, Distance bound, uint32_t model, uint32_t gpu, Distance &worst);

} // namespace resass::probe
