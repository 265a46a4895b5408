#include "passes/schedule/RelayScalars.h"

#include "passes/schedule/Passes.h"

using namespace mlir;
using namespace resass;
using namespace resass::schedule;

static constexpr int64_t relayStages = 4;

namespace {

class ScalarFinder {
public:
  ScalarFinder(hopper::MathOp math, Block *item) : math(math), item(item) { collect(item); }

  /// In order. Those that are the same for all items are `fixed`, and not worth sending.
  SetVector<Operation *> found;
  DenseSet<Operation *> fixed;

private:
  void collect(Block *block);
  bool isFixed(Value value) const {
    return !math.getRegion().isAncestor(value.getParentRegion()) ||
           fixed.contains(value.getDefiningOp()) || value.getDefiningOp<arith::ConstantOp>();
  }
  bool isAvailable(Value value) const {
    return !item->getParent()->isAncestor(value.getParentRegion()) ||
           found.contains(value.getDefiningOp());
  }

  mutable hopper::MathOp math;
  Block *item;
};

} // namespace

/// Code is taken out of branches too, unless it reads memory.
void ScalarFinder::collect(Block *block) {
  auto reads = [](tile::ScalarLoadOp) { return WalkResult::interrupt(); };
  for (Operation &op : *block) {
    if (auto branch = dyn_cast<scf::IfOp>(op); branch && !branch.elseBlock())
      collect(branch.thenBlock());
    if (!isSameInAllThreads(op) || (block != item && op.walk(reads).wasInterrupted()))
      continue;
    SetVector<Value> inputs = inputsOf(&op);
    if (!llvm::all_of(inputs, [&](Value input) { return isAvailable(input); }))
      continue;
    found.insert(&op);
    if (llvm::all_of(inputs, [&](Value input) { return isFixed(input); }))
      fixed.insert(&op);
  }
}

static Block *itemOf(hopper::MathOp math) {
  Block *item = nullptr;
  math.walk([&](scf::IfOp branch) {
    if (hopper::ItemMark::of(branch))
      item = branch.thenBlock();
  });
  return item;
}

SetVector<Operation *> schedule::gatherScalars(hopper::MathOp math) {
  Block *item = itemOf(math);
  if (!item)
    return {};
  ScalarFinder finder(math, item);
  for (Operation *op : llvm::reverse(finder.found))
    op->moveBefore(item, item->begin());
  return finder.found;
}

void schedule::relayScalars(hopper::MathOp math, const IRMapping &copies) {
  Block *item = itemOf(math);
  if (!item)
    return;
  ScalarFinder finder(math, item);
  auto isFound = [&](Operation *user) {
    return finder.found.contains(item->findAncestorOpInBlock(*user));
  };
  SmallVector<Value> needed, sent;
  int64_t words = 0;
  for (Operation *op : finder.found)
    for (Value result : op->getResults())
      if (!finder.fixed.contains(op) && !llvm::all_of(result.getUsers(), isFound)) {
        needed.push_back(result);
        sent.push_back(copies.lookup(result));
        words += hopper::wordsOf(result.getType());
      }
  if (needed.empty())
    return;

  ImplicitLocOpBuilder b(item->getParentOp()->getLoc(), math->getPrevNode());
  auto type = hopper::RingType::get(RankedTensorType::get(words, b.getI32Type()));
  Value ring = b.create<hopper::RingOp>(type, relayStages);
  b.setInsertionPointToStart(item);
  auto received = b.create<hopper::ReceiveOp>(ValueRange(needed).getTypes(), ring);
  for (auto [value, copy] : llvm::zip(needed, received.getResults()))
    value.replaceAllUsesWith(copy);
  b.setInsertionPointAfterValue(sent.back());
  b.create<hopper::SendOp>(ring, sent);
}
