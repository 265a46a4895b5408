#pragma once

#include "diff/Report.h"

namespace resass::web {

/// All that the page shows of a comparison, as `View` in src/engine/types.ts describes it.
/// `outcome` must have a comparison.
std::string viewOf(const diff::Outcome &outcome);

} // namespace resass::web
