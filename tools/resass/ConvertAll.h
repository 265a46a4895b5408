#pragma once

#include "publish/Batch.h"
#include "tools/resass/Input.h"

namespace resass::cli {

constexpr const char *recompileHint =
    "`resass recompile` carries a declined kernel to another architecture as it is.";

/// `convert --all`: shows progress, ends with a table by cause, and returns the exit code.
int convertAll(Input &input, publish::BatchOptions options);

} // namespace resass::cli
