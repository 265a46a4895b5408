// The host's side of a hopper.kernel: its parameters, and their values for the sidecar.
#pragma once

#include "dialects/hopper/Hopper.h"
#include "runtime/sidecar/Sidecar.h"

namespace resass::lowering {

/// The tensor maps, then the integers that the roles take from the host.
llvm::SmallVector<mlir::Value> kernelParameters(hopper::KernelOp kernel);

/// The width in which an integer parameter is passed.
unsigned parameterBits(mlir::Value value);

int32_t blockThreads(hopper::KernelOp kernel);

/// Adds the entry for `kernel`, still without a rule, and those of its guards that are new.
/// Returns the number of work items. Throws Decline.
sidecar::Expr describeLaunch(hopper::KernelOp kernel, sidecar::Sidecar &sidecar);

} // namespace resass::lowering
