// The steps of a comparison that judge the pairs. They add to `changesA`.
#pragma once

#include "diff/Comparison.h"
#include "diff/Correspondence.h"

namespace resass::diff {

/// What differs within each pair, and in where control goes from it.
void classifyPairs(Comparison &comparison, const Correspondence &correspondence);

/// Which instructions changed places, and whether that or their scheduling bits can matter.
void classifyOrder(Comparison &comparison);

} // namespace resass::diff
