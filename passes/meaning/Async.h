// The meanings of Hopper's asynchronous instructions.
#pragma once

#include "dialects/thread/Async.h"
#include "passes/meaning/Context.h"

namespace resass::meaning {

void addAsyncBarrierMeanings(Meanings &meanings);
void addAsyncCopyMeanings(Meanings &meanings);
void addAsyncProductMeanings(Meanings &meanings);

/// The `count` registers in which an address or a matrix descriptor holds its arguments.
llvm::SmallVector<mlir::Value, 8> argumentRun(Context &context, llvm::StringRef slot,
                                              unsigned count);

template <thread::Signal signal>
void sendSignal(Context &c) {
  c.create<thread::SignalOp>(signal, c.guard());
}

} // namespace resass::meaning
