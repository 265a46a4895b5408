#include "passes/schedule/SplitMaps.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace resass;

void schedule::extractFunction(Value vector, Region &function) {
  auto map = vector.hasOneUse() ? dyn_cast<tile::MapOp>(*vector.user_begin()) : nullptr;
  if (!map)
    return;
  Value element = map.getBody()->getArgument(vector.use_begin()->getOperandNumber());
  SetVector<Value> own;
  own.insert(element);
  auto isOwn = [&](Value value) { return own.contains(value); };
  for (Operation &op : map.getBody()->without_terminator())
    if (op.getNumResults() == 1 && !isa<tile::ScalarLoadOp>(op) &&
        llvm::any_of(op.getOperands(), isOwn) && llvm::all_of(op.getOperands(), [&](Value value) {
          return isOwn(value) ||
                 !map->getParentOp()->isAncestor(value.getParentBlock()->getParentOp());
        }))
      own.insert(op.getResult(0));
  auto isNeeded = [&](Value value) {
    return llvm::any_of(value.getUsers(), [&](Operation *user) {
      return user->getNumResults() != 1 || !isOwn(user->getResult(0));
    });
  };
  // A sign alone costs its reader nothing.
  constexpr size_t fewestValues = 3;
  if (own.size() < fewestValues || own.back().getType() != element.getType() ||
      llvm::any_of(own.getArrayRef().drop_back(), isNeeded))
    return;

  OpBuilder b(map.getContext());
  IRMapping copies;
  copies.map(element, b.createBlock(&function)->addArgument(element.getType(), map.getLoc()));
  for (Value value : own.getArrayRef().drop_front())
    b.clone(*value.getDefiningOp(), copies);
  b.create<tile::YieldOp>(map.getLoc(), copies.lookup(own.back()));
  Value(own.back()).replaceAllUsesWith(element);
}
