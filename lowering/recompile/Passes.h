// The passes from per-thread IR to the LLVM dialect. See docs/reference/recompile.md.
#pragma once

#include "mlir/Pass/Pass.h"

namespace resass::recompile {

#define GEN_PASS_DECL
#include "lowering/recompile/Passes.h.inc"

void registerPasses();

} // namespace resass::recompile
