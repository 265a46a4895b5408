// Inlining lets the analysis of convergence see through calls.

#include "dialects/thread/Machine.h"
#include "lowering/recompile/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "passes/meaning/Inline.h"

namespace resass::recompile {
#define GEN_PASS_DEF_INLINECALLS
#include "lowering/recompile/Passes.h.inc"
} // namespace resass::recompile

using namespace mlir;
using namespace resass;

namespace {
struct InlineCallsPass : recompile::impl::InlineCallsBase<InlineCallsPass> {
  void runOnOperation() override {
    auto functions = llvm::to_vector(getOperation().getOps<func::FuncOp>());
    for (func::FuncOp function : functions)
      if (function.isPublic() && failed(meaning::inlineCalls(function)))
        return signalPassFailure();
    for (func::FuncOp function : functions)
      if (function.isPrivate() && !function.isExternal())
        function.erase();
  }
};
} // namespace
