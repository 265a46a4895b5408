// The steps of a comparison that go by what instructions compute.
#pragma once

#include "diff/Comparison.h"
#include "diff/Numbering.h"

namespace resass::diff {

/// Pairs the instructions that do or compute the same. Nothing if the functions are so unlike that
/// most of their effects find no partner.
std::optional<Pairing> pairByMeaning(const Program &a, const Program &b, const Pairing &blocks,
                                     JoinTerms joins);

/// Turns real changes into `Respelled` where no effect depends on them. Returns false if that may
/// have hidden one, which leaves `comparison` of no use.
bool excuseRespellings(Comparison &comparison, JoinTerms joins);

} // namespace resass::diff
