// What the table shows of functions. The types are those of src/engine/types.ts.
#pragma once

#include "diff/Outcome.h"
#include "web/engine/OpenFile.h"

namespace resass::web {

/// An array of `FunctionInfo`.
std::string functionsOf(OpenFile &file, unsigned part);

/// A `Summary`.
std::string summaryOf(const diff::FunctionPair &pair);

} // namespace resass::web
