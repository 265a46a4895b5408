// Code that single threads run before the tiles.
//
// If some lanes could end there and others not, ptxas would take all later code as divergent, and
// keep nothing in uniform registers. So a trap is only noted, and the whole warp acts on it.

#include "lowering/hopper/Distributor.h"

using namespace mlir;
using namespace resass;
using namespace resass::lowering;

void Distributor::lower(thread::TrapOp op) {
  Integer earlier(b, b.create<LLVM::LoadOp>(b.getI1Type(), isTrapped));
  b.create<LLVM::StoreOp>(earlier | integerOf(op.getEnabled()), isTrapped);
}

void Distributor::lower(hopper::SpreadOp op) {
  MLIRContext *context = b.getContext();
  {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointAfterValue(lane);
    isTrapped =
        b.create<LLVM::AllocaOp>(LLVM::LLVMPointerType::get(context), b.getI1Type(), constant(1));
    b.create<LLVM::StoreOp>(Integer::constant(b, 0, 1), isTrapped);
  }
  int64_t threads = warpgroups * hopper::warpgroupThreads;
  Integer count = integerOf(op.getCount());
  Integer first = Integer(b, b.create<NVVM::BlockIdXOp>(b.getI32Type())) * threads;
  Integer all = Integer(b, b.create<NVVM::GridDimXOp>(b.getI32Type())) * threads;
  auto numbers = b.create<scf::ForOp>(first + Integer(b, warp) * hopper::warpThreads, count, all);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(numbers.getBody());
  Integer own = Integer(b, lane) + numbers.getInductionVar();
  bound[op.getBody()->getArgument(0)] = {own.min(count - 1)};
  lowerBlock(op.getBody());
  joinLanes();
  Value isAny = anyLane(b.create<LLVM::LoadOp>(b.getI1Type(), isTrapped));
  Assembly{.text = "@$0 trap;", .inputs = {isAny}}.emit(b);

  // These loops rarely run, and ptxas would unroll them.
  numbers.walk([&](scf::ForOp loop) {
    auto start = OpBuilder::atBlockBegin(loop.getBody());
    ImplicitLocOpBuilder within(loop.getLoc(), start);
    Assembly{.text = R"(.pragma "nounroll";)"}.emit(within);
  });
}
