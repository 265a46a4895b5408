#include "passes/schedule/attention/HeadGroups.h"

#include "mlir/IR/Matchers.h"
#include "passes/schedule/Passes.h"

using namespace mlir;
using namespace resass;
using namespace resass::schedule;

/// The ops that compute `value` from the launch, the block's position and words in memory.
static SetVector<Operation *> arithmeticOf(Value value) {
  SetVector<Operation *> slice;
  auto add = [&](Value input) {
    if (Operation *op = input.getDefiningOp(); op && !isa<tile::ScalarLoadOp>(op))
      slice.insert(op);
  };
  add(value);
  for (size_t i = 0; i < slice.size(); ++i)
    llvm::for_each(slice[i]->getOperands(), add);
  return slice;
}

static bool readsAxis(Value value, unsigned axis) {
  return llvm::any_of(arithmeticOf(value), [&](Operation *op) {
    auto id = dyn_cast<tile::BlockIdOp>(op);
    return id && id.getAxis() == axis;
  });
}

/// Machine code divides by a variable through the reciprocal of its magnitude.
static std::optional<HeadGroups> divisionAt(Operation *op, unsigned axis) {
  if (auto approx = dyn_cast<thread::ApproxOp>(op)) {
    auto inputs = llvm::filter_to_vector(arithmeticOf(approx), llvm::IsaPred<thread::ParamOp>);
    if (approx.getFunction() != thread::Function::Rcp || inputs.size() != 1)
      return std::nullopt;
    return HeadGroups{axis, inputs.front()->getResult(0), false};
  }
  APInt amount;
  bool isShift = isa<arith::ShRSIOp, arith::ShRUIOp>(op) &&
                 matchPattern(op->getOperand(1), m_ConstantInt(&amount)) && amount.ult(8);
  if (!(isShift || isa<arith::DivSIOp, arith::DivUIOp>(op)) || !readsAxis(op->getOperand(0), axis))
    return std::nullopt;
  return HeadGroups{axis, op->getOperand(1), isShift};
}

std::optional<HeadGroups> HeadGroups::find(tile::KernelOp kernel) {
  tile::ViewOp keys;
  kernel.walk([&](tile::LoadOp load) {
    if (!keys && tile::axesOf(load.getType()).front() == tile::Axis::Key)
      keys = load.getView().getDefiningOp<tile::ViewOp>();
  });
  // The original may have packed them itself.
  auto isPacked = [](tile::StoreOp store) { return bool(tile::Access(store).view.getPageRows()); };
  if (!keys || !tile::hasSoftmax(kernel) || tile::drawnKeys(kernel) ||
      llvm::any_of(kernel.getOps<tile::StoreOp>(), isPacked))
    return std::nullopt;
  for (unsigned axis : tile::planeAxes(kernel)) {
    auto indices = llvm::filter_to_vector(keys.getIndices(),
                                          [&](Value index) { return readsAxis(index, axis); });
    if (indices.size() != 1)
      continue;
    for (Operation *op : arithmeticOf(indices.front()))
      if (std::optional<HeadGroups> groups = divisionAt(op, axis);
          groups && groups->divisor.getType().isInteger(32) &&
          hopper::isKnownAtLaunch(groups->divisor))
        return groups;
  }
  return std::nullopt;
}

Integer HeadGroups::size(ImplicitLocOpBuilder &b, tile::KernelOp kernel) const {
  IRMapping copies;
  Integer heads(b, cloneScalar(b, divisor, copies, [](Value) { return true; }));
  heads = isShift ? heads.like(1) << heads : heads.max(1);
  // A part of a large group will do: the largest power of two that divides it.
  Integer lowestBit = heads & (heads.like(0) - heads);
  Integer part = lowestBit.min(mostHeads);
  heads = (heads > mostHeads).select(part, heads);
  Integer rest = Integer(b, tile::gridSize(b, kernel, axis)) % heads;
  return rest.equals(0).select(heads, 1);
}
