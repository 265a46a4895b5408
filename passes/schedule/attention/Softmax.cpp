#include "passes/schedule/attention/Softmax.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace resass;
using namespace resass::schedule;

bool schedule::onlyScales(OpOperand &use) {
  auto map = dyn_cast<tile::MapOp>(use.getOwner());
  if (!map || map.getType() != use.get().getType())
    return false;
  Value element = map.getBody()->getArgument(use.getOperandNumber());
  auto product = map.getBody()->back().getOperand(0).getDefiningOp<thread::MulOp>();
  return product && element.hasOneUse() && *element.user_begin() == product;
}

Type schedule::weightType(tile::KernelOp kernel) {
  Type type;
  kernel.walk([&](tile::ContractOp last) { type = last.getLhs().getType().getElementType(); });
  return type;
}

bool schedule::showsWeightErrors(tile::KernelOp kernel) {
  auto bits = [](Type type) { return cast<FloatType>(type).getFPMantissaWidth(); };
  Type weights = weightType(kernel);
  return tile::hasSoftmax(kernel) && weights &&
         llvm::any_of(kernel.getOps<tile::StoreOp>(), [&](tile::StoreOp store) {
           RankedTensorType stored = store.getValue().getType();
           return stored.getRank() == 2 && isa<FloatType>(stored.getElementType()) &&
                  bits(stored.getElementType()) > bits(weights);
         });
}

thread::ApproxOp schedule::powerOf(tile::MapOp map) {
  auto power = map.getBody()->back().getOperand(0).getDefiningOp<thread::ApproxOp>();
  bool isOwn = power && power->getBlock() == map.getBody();
  return isOwn && power.getFunction() == thread::Function::Ex2 ? power : nullptr;
}

std::optional<OnlineSoftmax> OnlineSoftmax::find(tile::LoopOp loop) {
  auto carried = loop.getBody()->getArguments().drop_front();
  for (auto [index, old] : llvm::enumerate(carried)) {
    auto maximum = loop.getBody()->back().getOperand(index).getDefiningOp<tile::ReduceOp>();
    if (!maximum || maximum.getKind() != tile::Reduction::Max || maximum.getInit() != old ||
        !llvm::hasNItems(old.getUses(), 2) || !llvm::hasNItems(maximum->getUses(), 3))
      continue;
    OnlineSoftmax softmax{static_cast<unsigned>(index), maximum};
    for (Operation *user : maximum->getUsers())
      if (auto map = dyn_cast<tile::MapOp>(user);
          map && map->getNumOperands() == 2 && powerOf(map)) {
        if (map->getOperand(0) == old)
          softmax.factor = map;
        else if (map->getOperand(0) == maximum.getInput())
          softmax.weights = map;
      }
    auto isScaled = [&](Value tile) {
      return tile == old || (tile.hasOneUse() && onlyScales(*tile.use_begin()) &&
                             tile.user_begin()->getNumOperands() == 2 &&
                             tile.user_begin()->getOperand(1) == softmax.factor);
    };
    // The maps are repeated outside the loop.
    auto isMovable = [&](Operation *map) {
      SetVector<Value> captured;
      getUsedValuesDefinedAbove(map->getRegions(), captured);
      return llvm::none_of(captured,
                           [&](Value value) { return value.getParentBlock() == loop.getBody(); });
    };
    if (softmax.factor && softmax.weights && llvm::all_of(carried, isScaled) &&
        isMovable(softmax.factor) && llvm::all_of(softmax.factor->getUsers(), isMovable))
      return softmax;
  }
  return std::nullopt;
}
