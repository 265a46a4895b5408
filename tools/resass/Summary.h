#pragma once

#include "lifter/container/Architecture.h"
#include "support/Bytes.h"
#include "llvm/Support/raw_ostream.h"

namespace resass::cli {

/// `list --summary`: how `file` runs on each GPU, or on the one of architecture `only`.
void printSummary(Bytes file, std::optional<Architecture> only, bool asJson,
                  llvm::raw_ostream &out);

} // namespace resass::cli
