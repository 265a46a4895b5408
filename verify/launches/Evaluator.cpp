#include "verify/launches/Evaluator.h"

#include "dialects/thread/Thread.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "support/Error.h"
#include "verify/machine/GlobalMemory.h"

#include <cstring>

using namespace resass;
using namespace resass::launches;
using machine::GlobalMemory;

std::vector<uint8_t> Draft::params(const Roles &roles) const {
  uint32_t size = tile::KernelOp(roles.kernel).getParamBytes();
  // With room for a last word that is only partly a parameter.
  std::vector<uint8_t> bytes(size + sizeof(uint64_t));
  for (auto [i, parameter] : llvm::enumerate(roles.parameters)) {
    uint64_t value = parameter.isPointer() && values[i] ? GlobalMemory::addressOf(i) : values[i];
    std::memcpy(&bytes.at(parameter.offset), &value, parameter.bytes);
  }
  return bytes;
}

std::optional<Pointee> Pointee::of(const Draft &draft, uint64_t address) {
  constexpr uint64_t farthest = 64 << 20;
  for (auto [i, value] : llvm::enumerate(draft.values))
    if (uint64_t offset = address - GlobalMemory::addressOf(i); value && offset < farthest)
      return Pointee{i, static_cast<int64_t>(offset)};
  return std::nullopt;
}

Evaluator::Evaluator(const Roles &roles) : roles(roles) {
  tile::WindowOp window = roles.window;
  indices[window.getBody()->getArgument(0)] = 0;
  nodes.push_back({});
  auto addOperands = [&](mlir::Operation *op) {
    for (mlir::Value operand : op->getOperands())
      if (!llvm::isa<tile::LookupType>(operand.getType()))
        add(operand);
  };
  addOperands(window);
  addOperands(window.getBody()->getTerminator());
  for (tile::LookupOp lookup : window->getBlock()->getOps<tile::LookupOp>()) {
    indices[lookup.getBody()->getArgument(0)] = 0;
    addOperands(lookup.getBody()->getTerminator());
  }
  for (tile::LoopOp loop : window->getBlock()->getOps<tile::LoopOp>())
    indices[loop.getBody()->getArgument(0)] = 0;
  for (const View &view : roles.views)
    if (view.start)
      add(view.start);
  for (mlir::Operation &op : *window->getBlock()) {
    if (llvm::isa<tile::GridOp, tile::ViewOp, tile::GuardOp>(op))
      addOperands(&op);
    else if (llvm::isa<tile::ScalarLoadOp>(op))
      add(op.getResult(0));
  }
  lanes.resize(nodes.size());
}

uint32_t Evaluator::add(mlir::Value value) {
  namespace arith = mlir::arith;
  if (auto found = indices.find(value); found != indices.end())
    return found->second;
  Node node{value.getDefiningOp()};
  if (node.op)
    node.scalar = model::findScalar(node.op, llvm::cast<mlir::OpResult>(value).getResultNumber());
  if (!node.scalar && !llvm::isa_and_nonnull<thread::ParamOp, tile::BlockIdOp, tile::GridDimOp,
                                             tile::BlockDimOp, tile::ScalarLoadOp>(node.op))
    throw Decline("no-launch", "A view or the window depends on more than the launch.");
  for (auto [i, operand] : llvm::enumerate(node.op->getOperands()))
    node.operands.at(i) = add(operand);
  node.isChoice =
      llvm::isa<arith::MinSIOp, arith::MaxSIOp, arith::MinUIOp, arith::MaxUIOp>(node.op);
  nodes.push_back(node);
  return indices[value] = nodes.size() - 1;
}

uint64_t Evaluator::leaf(const Node &node, const Draft &draft, const Point &point, size_t lane) {
  if (!node.op)
    return static_cast<uint32_t>(point.row);
  if (auto block = llvm::dyn_cast<tile::BlockIdOp>(node.op))
    return point.block[block.getAxis()];
  if (auto grid = llvm::dyn_cast<tile::GridDimOp>(node.op))
    return draft.grid[grid.getAxis()];
  if (auto size = llvm::dyn_cast<tile::BlockDimOp>(node.op))
    return draft.block[size.getAxis()];
  auto [address, enabled, otherwise] = node.operands;
  if (!lanes[enabled][lane])
    return lanes[otherwise][lane];
  std::optional<Pointee> word = Pointee::of(draft, lanes[address][lane]);
  if (word && word->offset % 4 == 0 && word->offset / 4 < std::ssize(draft.words[word->parameter]))
    return draft.words[word->parameter][word->offset / 4];
  strays = true;
  return 0;
}

void Evaluator::run(const Draft &draft, llvm::ArrayRef<Point> points) {
  params = draft.params(roles);
  strays = false;
  for (auto [node, result] : llvm::zip(nodes, lanes)) {
    if (node.scalar) {
      auto [a, b, c] = node.operands;
      (*node.scalar)(result, lanes[a], lanes[b], lanes[c]);
    } else if (auto param = llvm::dyn_cast_or_null<thread::ParamOp>(node.op)) {
      uint64_t bits = 0;
      std::memcpy(&bits, &params[param.getOffset()], param.getType().getIntOrFloatBitWidth() / 8);
      result.fill(bits);
    } else {
      for (auto [lane, point] : llvm::enumerate(points))
        result[lane] = leaf(node, draft, point, lane);
      std::fill(result.begin() + points.size(), result.end(), result[0]);
    }
  }
}

int64_t Evaluator::get(mlir::Value value, size_t lane) const {
  uint64_t bits = lanes[indices.at(value)][lane];
  return value.getType().isInteger(32) ? static_cast<int32_t>(bits) : static_cast<int64_t>(bits);
}

void Evaluator::addBranches(llvm::BitVector &branches) const {
  branches.resize(std::max<size_t>(branches.size(), 2 * nodes.size()));
  for (auto [i, node] : llvm::enumerate(nodes)) {
    if (!node.isChoice && !llvm::isa_and_nonnull<mlir::arith::CmpIOp>(node.op))
      continue;
    for (auto [result, first] : llvm::zip(lanes[i], lanes[node.operands[0]]))
      branches.set(2 * i + (node.isChoice ? result == first : result));
  }
}
