// A recursive function saves its own registers on the original's stack, its return address among
// them. So it needs no frame in the new code: a call is a jump with the call's number in place of
// that address, and a return is a switch on it.

#include "lowering/recompile/Recursion.h"

#include "dialects/support/Witness.h"
#include "dialects/thread/Machine.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"
#include "mlir/Transforms/Mem2Reg.h"
#include "passes/meaning/Meaning.h"

using namespace mlir;
using namespace resass;

namespace {
/// The kernel's copy of a function.
struct Instance {
  Block *entry = nullptr;
  SmallVector<func::ReturnOp> returns;
  /// Where each call goes on, by its number.
  SmallVector<Block *> continuations;
};
} // namespace

static void returnBySwitch(func::ReturnOp exit, const Instance &instance, unsigned link) {
  ImplicitLocOpBuilder b(exit.getLoc(), exit->getContext());
  Block *stray = b.createBlock(exit->getParentRegion(), exit->getParentRegion()->end());
  b.create<thread::TrapOp>(b.create<arith::ConstantIntOp>(1, 1));
  b.create<func::ReturnOp>();
  b.setInsertionPoint(exit);
  size_t count = instance.continuations.size();
  b.create<cf::SwitchOp>(exit.getOperand(link), stray, ValueRange(),
                         ArrayRef<int32_t>(llvm::to_vector(llvm::seq<int32_t>(count))),
                         instance.continuations,
                         SmallVector<ValueRange>(count, exit.getOperands()));
  exit.erase();
}

/// The graph now has paths that enter by one call and leave to another. A value stands for a
/// register, so on those it is whatever that was last set to.
static void repairDominance(func::FuncOp kernel) {
  DominanceInfo dominance;
  llvm::MapVector<Value, SmallVector<OpOperand *>> strays;
  kernel.getBody().walk([&](Operation *op) {
    for (OpOperand &use : op->getOpOperands())
      if (!dominance.properlyDominates(use.get(), op))
        strays[use.get()].push_back(&use);
  });
  ImplicitLocOpBuilder b(kernel.getLoc(), kernel.getContext());
  SmallVector<PromotableAllocationOpInterface> slots;
  for (auto &[value, uses] : strays) {
    b.setInsertionPointToStart(&kernel.front());
    auto slot = b.create<LLVM::AllocaOp>(b.getType<LLVM::LLVMPointerType>(), value.getType(),
                                         b.create<arith::ConstantIntOp>(1, 32));
    b.create<LLVM::StoreOp>(b.create<thread::UndefinedOp>(value.getType()), slot);
    b.setInsertionPointAfterValue(value);
    b.create<LLVM::StoreOp>(value, slot);
    for (OpOperand *use : uses) {
      b.setInsertionPoint(use->getOwner());
      use->set(b.create<LLVM::LoadOp>(value.getType(), slot));
    }
    slots.push_back(slot);
  }
  (void)tryToPromoteMemorySlots(slots, b, DataLayout(), dominance);
}

/// The original counts on the lanes that call together to return together.
static void reconvergeAfter(func::CallOp call) {
  ImplicitLocOpBuilder b(call.getLoc(), call);
  Value lanes = b.create<thread::BallotOp>(b.create<arith::ConstantIntOp>(1, 1));
  b.setInsertionPointAfter(call);
  b.create<thread::SyncWarpOp>(lanes);
}

LogicalResult recompile::turnCallsIntoJumps(func::FuncOp kernel, SymbolTable &symbols) {
  llvm::MapVector<func::FuncOp, Instance> instances;
  auto linkOf = [](func::FuncOp callee) {
    return callee->getAttrOfType<DenseI32ArrayAttr>(meaning::linkName);
  };
  auto pending = llvm::to_vector(kernel.getOps<func::CallOp>());
  for (func::CallOp call : pending)
    if (!symbols.lookup<func::FuncOp>(call.getCallee()).isExternal())
      reconvergeAfter(call);
  while (!pending.empty()) {
    func::CallOp call = pending.pop_back_val();
    auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
    if (callee.isExternal())
      continue;
    if (!linkOf(callee))
      return emitDecline(call.getLoc(), "recursion",
                         "This calls a recursive function that has its own calling convention.");
    Instance &instance = instances[callee];
    if (!instance.entry) {
      IRMapping mapping;
      callee.getBody().cloneInto(&kernel.getBody(), mapping);
      instance.entry = mapping.lookup(&callee.front());
      for (Block &block : callee.getBody()) {
        llvm::append_range(pending, mapping.lookup(&block)->getOps<func::CallOp>());
        llvm::append_range(instance.returns, mapping.lookup(&block)->getOps<func::ReturnOp>());
      }
    }
    Block *before = call->getBlock(), *after = before->splitBlock(call);
    for (Value result : call.getResults())
      result.replaceAllUsesWith(after->addArgument(result.getType(), call.getLoc()));
    auto b = ImplicitLocOpBuilder::atBlockEnd(call.getLoc(), before);
    SmallVector<Value> arguments(call.getOperands());
    arguments[linkOf(callee)[0]] =
        b.create<arith::ConstantIntOp>(std::ssize(instance.continuations), 32);
    b.create<cf::BranchOp>(instance.entry, arguments);
    instance.continuations.push_back(after);
    call.erase();
  }
  if (instances.empty())
    return success();
  for (auto &[callee, instance] : instances)
    for (func::ReturnOp exit : instance.returns)
      returnBySwitch(exit, instance, linkOf(callee)[1]);
  repairDominance(kernel);
  kernel->setAttr(meaning::dynamicStackName, UnitAttr::get(kernel.getContext()));
  return success();
}
