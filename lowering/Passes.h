// From a hopper.kernel to the LLVM and NVVM dialects. Passes.td lists the passes.
#pragma once

#include "dialects/thread/Thread.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Pass/Pass.h"

namespace resass::lowering {

#define GEN_PASS_DECL
#include "lowering/Passes.h.inc"

void registerPasses();

} // namespace resass::lowering
