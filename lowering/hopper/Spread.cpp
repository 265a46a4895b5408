// Code that single threads run before the tiles, in few launches.
//
// It is a subroutine, which ptxas puts last. Within the math warps' code it would slow down every
// short launch, which runs each instruction only once.
//
// If some lanes could end in it and others not, ptxas would take all later code as divergent, and
// keep nothing in uniform registers. So a trap is only noted, and the whole warp acts on it.

#include "lowering/hopper/Distributor.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace resass;
using namespace resass::lowering;

void Distributor::lower(thread::TrapOp op) {
  Integer earlier(b, b.create<LLVM::LoadOp>(b.getI1Type(), isTrapped));
  b.create<LLVM::StoreOp>(earlier | integerOf(op.getEnabled()), isTrapped);
}

/// It takes the thread's number and `inputs`, and returns whether it has met a trap.
LLVM::LLVMFuncOp Distributor::createSubroutine(hopper::SpreadOp op, ValueRange inputs,
                                               TypeRange types) {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(kernel);
  auto function = b.create<LLVM::LLVMFuncOp>(
      (kernel.getSymName() + "_spread").str(),
      LLVM::LLVMFunctionType::get(b.getI1Type(), llvm::to_vector(types)), LLVM::Linkage::Internal);
  function.setNoInline(true);
  b.setInsertionPointToStart(function.addEntryBlock(b));
  llvm::SaveAndRestore ownValues(bound, decltype(bound)());
  llvm::SaveAndRestore ownLane(lane, Value(b.create<NVVM::LaneIdOp>(b.getI32Type())));
  bindAll(op.getBody()->getArguments(), function.getArguments());
  for (auto [input, argument] : llvm::zip(inputs, function.getArguments().drop_front()))
    bindNarrowed(input, argument);
  isTrapped = b.create<LLVM::AllocaOp>(LLVM::LLVMPointerType::get(b.getContext()), b.getI1Type(),
                                       constant(1));
  b.create<LLVM::StoreOp>(Integer::constant(b, 0, 1), isTrapped);
  lowerBlock(op.getBody());
  b.create<LLVM::ReturnOp>(Value(b.create<LLVM::LoadOp>(b.getI1Type(), isTrapped)));
  return function;
}

void Distributor::lower(hopper::SpreadOp op) {
  SetVector<Value> inputs;
  getUsedValuesDefinedAbove(op.getRegion(), inputs);
  inputs.remove_if([](Value input) { return input.getDefiningOp<arith::ConstantOp>(); });

  int64_t threads = warpgroups * hopper::warpgroupThreads;
  Integer count = integerOf(op.getCount());
  Integer first = Integer(b, b.create<NVVM::BlockIdXOp>(b.getI32Type())) * threads;
  Integer all = Integer(b, b.create<NVVM::GridDimXOp>(b.getI32Type())) * threads;
  auto numbers = b.create<scf::ForOp>(first + Integer(b, warp) * hopper::warpThreads, count, all);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(numbers.getBody());
  Integer own = Integer(b, lane) + numbers.getInductionVar();
  Registers passed = {own.min(count - 1)};
  for (Value input : inputs)
    passed.push_back(arguments.contains(input) ? arguments[input] : Value(integerOf(input)));
  LLVM::LLVMFuncOp subroutine =
      createSubroutine(op, inputs.getArrayRef(), ValueRange(passed).getTypes());
  Value hasMet = b.create<LLVM::CallOp>(subroutine, passed).getResult();
  joinLanes();
  Assembly{.text = "@$0 trap;", .inputs = {anyLane(hasMet)}}.emit(b);

  // These loops rarely run, and ptxas would unroll them.
  for (Operation *code : {subroutine.getOperation(), numbers.getOperation()})
    code->walk([&](scf::ForOp loop) {
      b.setInsertionPointToStart(loop.getBody());
      keepRolled(b);
    });
}
