// What the page shows of a comparison. The types are those of src/engine/types.ts.
#pragma once

#include "diff/Report.h"

namespace resass::web {

/// The fields of a `Verdict`.
void writeVerdict(diff::JsonWriter &json, const diff::Outcome &outcome);

/// A `View` or a `PtxView`. `outcome` must have compared instructions or lines.
std::string viewOf(const diff::Outcome &outcome);

} // namespace resass::web
