// Inlining lets the analysis of convergence see through calls.

#include "dialects/thread/Machine.h"
#include "lowering/recompile/Passes.h"
#include "lowering/recompile/Recursion.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "passes/meaning/Inline.h"
#include "passes/meaning/Meaning.h"

namespace resass::recompile {
#define GEN_PASS_DEF_INLINECALLS
#include "lowering/recompile/Passes.h.inc"
} // namespace resass::recompile

using namespace mlir;
using namespace resass;

static SmallVector<func::FuncOp> calleesOf(func::FuncOp function, SymbolTable &symbols) {
  return llvm::map_to_vector(function.getOps<func::CallOp>(), [&](func::CallOp call) {
    return symbols.lookup<func::FuncOp>(call.getCallee());
  });
}

static bool isRecursive(func::FuncOp function, SymbolTable &symbols) {
  llvm::SetVector<func::FuncOp> reached;
  reached.insert_range(calleesOf(function, symbols));
  for (size_t i = 0; i < reached.size(); ++i)
    reached.insert_range(calleesOf(reached[i], symbols));
  return reached.contains(function);
}

namespace {
struct InlineCallsPass : recompile::impl::InlineCallsBase<InlineCallsPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    auto functions = llvm::to_vector(getOperation().getOps<func::FuncOp>());
    DenseSet<Operation *> recursive;
    for (func::FuncOp function : functions)
      if (isRecursive(function, symbols))
        recursive.insert(function);
    for (func::FuncOp function : functions)
      if ((function.isPublic() || recursive.contains(function)) &&
          failed(meaning::inlineCalls(function, recursive)))
        return signalPassFailure();
    for (func::FuncOp function : functions) {
      if (function.isPrivate())
        continue;
      if (failed(recompile::turnCallsIntoJumps(function, symbols)))
        return signalPassFailure();
      if (!function->hasAttr(meaning::dynamicStackName))
        function.walk([](thread::ReserveStackOp reserve) { reserve.erase(); });
    }
    for (func::FuncOp function : functions)
      if (function.isPrivate() && !function.isExternal())
        function.erase();
  }
};
} // namespace
