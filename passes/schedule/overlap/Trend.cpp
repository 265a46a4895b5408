#include "passes/schedule/overlap/Trend.h"

#include "dialects/tile/Tile.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace resass;
using namespace resass::schedule;

Trends::Trends(ArrayRef<Value> variables, bool readsMemory) : readsMemory(readsMemory) {
  for (Value variable : variables)
    known[variable] = {.varies = true};
}

Trend Trends::of(Value value) {
  if (auto found = known.find(value); found != known.end())
    return found->second;
  Trend trend = value.getDefiningOp() ? derive(value.getDefiningOp()) : Trend();
  trend.isMonotone |= trend.isAffine || trend.neverFalls;
  return known[value] = trend;
}

Trend Trends::derive(Operation *op) {
  using namespace arith;
  if (auto load = dyn_cast<tile::ScalarLoadOp>(op); load && !readsMemory)
    return of(load.getOtherwise());
  auto inputs = llvm::map_to_vector(op->getOperands(), [&](Value x) { return of(x); });
  auto varying = llvm::count_if(inputs, std::mem_fn(&Trend::varies));
  if (varying == 0)
    return {};
  Trend all{true, llvm::all_of(inputs, std::mem_fn(&Trend::isAffine)),
            llvm::all_of(inputs, std::mem_fn(&Trend::neverFalls)),
            llvm::all_of(inputs, std::mem_fn(&Trend::isMonotone))};
  if (isa<SelectOp>(op) && !inputs[0].varies)
    return all;
  all.isMonotone &= varying == 1;
  bool isFirstAlone = varying == 1 && inputs[0].varies;
  if (isa<AddIOp, ExtSIOp, ExtUIOp, TruncIOp>(op) || (isa<SubIOp, ShLIOp>(op) && isFirstAlone))
    return all;
  if (isa<SubIOp>(op))
    return {true, all.isAffine, false, all.isMonotone};
  if (isa<MinSIOp, MaxSIOp>(op) || (isa<ShRSIOp, ShRUIOp, DivUIOp>(op) && isFirstAlone))
    return {true, false, all.neverFalls, all.isMonotone};
  if ((isa<MulIOp>(op) && varying == 1) || (isa<DivSIOp>(op) && isFirstAlone)) {
    bool isPositive = getConstantIntValue(op->getOperand(isFirstAlone)).value_or(0) > 0;
    return {true, all.isAffine && isa<MulIOp>(op), all.neverFalls && isPositive, all.isMonotone};
  }
  return {true, false, false, false};
}
