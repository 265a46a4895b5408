// The arithmetic of atomic updates and of reductions.
#pragma once

#include "dialects/thread/Machine.h"

namespace resass::machine {

/// On the low `bits` bits. `update` is not `cas`.
uint64_t updateInteger(thread::Update update, uint64_t old, uint64_t operand, unsigned bits,
                       bool isSigned);

/// Combines each `element` in the `bytes` at `target` with that at `operands`.
void updateElements(thread::Update update, mlir::Type element, uint8_t *target,
                    const uint8_t *operands, size_t bytes, bool flushesF32 = true);

} // namespace resass::machine
