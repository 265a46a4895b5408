#include "passes/meaning/Inline.h"

#include "dialects/support/Witness.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace resass;

static void inlineCall(func::CallOp call, func::FuncOp callee) {
  Block *before = call->getBlock(), *after = before->splitBlock(call);
  for (Value result : call.getResults())
    result.replaceAllUsesWith(after->addArgument(result.getType(), call.getLoc()));
  IRMapping mapping;
  callee.getBody().cloneInto(before->getParent(), after->getIterator(), mapping);
  for (Block &block : callee.getBody())
    if (auto exit = dyn_cast<func::ReturnOp>(mapping.lookup(&block)->back())) {
      OpBuilder(exit).create<cf::BranchOp>(exit.getLoc(), after, exit.getOperands());
      exit.erase();
    }
  OpBuilder::atBlockEnd(before).create<cf::BranchOp>(
      call.getLoc(), mapping.lookup(&callee.getBody().front()), call.getOperands());
  call.erase();
}

/// Callees come first. `open` holds the functions whose calls are still being inlined.
static LogicalResult flatten(func::FuncOp function, SymbolTable &symbols,
                             const DenseSet<Operation *> &kept,
                             SmallPtrSetImpl<Operation *> &open) {
  constexpr size_t mostBlocks = 200'000;
  open.insert(function);
  SmallVector<func::CallOp> calls;
  function.walk([&](func::CallOp call) { calls.push_back(call); });
  size_t blocks = 0;
  for (func::CallOp call : calls) {
    auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
    if (callee.isExternal() || kept.contains(callee))
      continue;
    if (open.contains(callee))
      return emitDecline(call.getLoc(), "recursion",
                         "This call is recursive, so the size of the stack is unknown.");
    if (failed(flatten(callee, symbols, kept, open)))
      return failure();
    blocks += callee.getBody().getBlocks().size();
    if (blocks > mostBlocks)
      return emitDecline(call.getLoc(), "too-large", "The calls nest too deeply to inline.");
    inlineCall(call, callee);
  }
  open.erase(function);
  return success();
}

LogicalResult meaning::inlineCalls(func::FuncOp function, const DenseSet<Operation *> &kept) {
  SymbolTable symbols(function->getParentOp());
  SmallPtrSet<Operation *, 8> open;
  return flatten(function, symbols, kept, open);
}
