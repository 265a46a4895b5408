// Lays a kernel's ops out as steps, and gives its values slots.

#include "dialects/support/Witness.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "verify/machine/Executor.h"

using namespace resass;
using namespace resass::machine;
using mlir::Operation;
using mlir::Value;

static const Handlers &allHandlers() {
  static const Handlers handlers = [] {
    Handlers all;
    for (auto add : {addAccessHandlers, addBarrierHandlers, addControlHandlers, addCopyHandlers,
                     addProductHandlers, addWarpHandlers})
      add(all);
    return all;
  }();
  return handlers;
}

[[noreturn]] static void declineOp(Operation *op, const std::string &what) {
  throw Decline("unsupported-instruction", "The CPU machine can't run " + what + ".",
                firstWitness(op->getLoc()));
}

/// The bits of an op without operands whose value never changes.
static std::optional<uint64_t> constantBits(Operation *op) {
  if (llvm::isa<thread::UndefinedOp>(op))
    return 0xcdcdcdcdcdcdcdcd >> (64 - op->getResult(0).getType().getIntOrFloatBitWidth());
  auto scalar = llvm::isa<mlir::arith::ConstantOp>(op) ? model::findScalar(op) : std::nullopt;
  if (!scalar)
    return std::nullopt;
  Lanes lanes{};
  (*scalar)(lanes, lanes, lanes, lanes);
  return lanes[0];
}

namespace {

/// A value that stays in its block gives its slot back after its last use, so that the slots in use
/// stay in the cache. Functions share no slots.
class FunctionLayout {
public:
  explicit FunctionLayout(Code &code) : code(code) {}

  void add(mlir::Block &block) {
    code.starts[&block] = code.steps.size();
    for (Value argument : block.getArguments())
      slotOf(argument);
    for (Operation &op : block) {
      if (constantBits(&op)) {
        slotOf(op.getResult(0));
        continue;
      }
      for (Value result : op.getResults())
        define(result);
      addSteps(&op);
      for (Value result : op.getResults())
        if (result.use_empty())
          spare.push_back(slotOf(result));
      for (Value operand : op.getOperands())
        if (auto found = usesLeft.find(operand); found != usesLeft.end() && --found->second == 0)
          spare.push_back(slotOf(operand));
    }
  }

private:
  uint32_t slotOf(Value value) {
    if (auto found = code.slots.find(value); found != code.slots.end())
      return found->second;
    uint32_t slot = code.slotCount;
    if (Operation *op = value.getDefiningOp())
      if (std::optional<uint64_t> bits = constantBits(op))
        slot = code.constants.try_emplace(*bits, slot).first->second;
    code.slotCount += slot == code.slotCount;
    return code.slots[value] = slot;
  }

  void define(Value value) {
    if (!value.isUsedOutsideOfBlock(value.getParentBlock())) {
      usesLeft[value] = std::distance(value.use_begin(), value.use_end());
      if (!spare.empty())
        code.slots[value] = spare.pop_back_val();
    }
    slotOf(value);
  }

  void addSteps(Operation *op) {
    Step step{.op = op, .instruction = firstWitness(op->getLoc()).value_or(noInstruction)};
    for (auto [i, operand] : llvm::enumerate(op->getOperands()))
      if (uint32_t slot = slotOf(operand); i < step.operands.size())
        step.operands[i] = slot;
    const auto &handlers = allHandlers().byOp;
    if (auto found = handlers.find(op->getName().getTypeID()); found != handlers.end()) {
      step.handler = &found->second;
      code.steps.push_back(step);
      code.hasAsyncOps |= llvm::isa<thread::CopyAsyncOp, thread::TensorLoadOp,
                                    thread::TensorStoreOp, thread::BulkLoadOp, thread::BulkStoreOp,
                                    thread::RemoteStoreOp, thread::GroupProductOp>(op);
      return;
    }
    for (unsigned i = 0; i < std::max(op->getNumResults(), 1U); ++i) {
      std::optional<model::Scalar> scalar = model::findScalar(op, i);
      if (!scalar)
        declineOp(op, op->getName().getStringRef().str());
      step.scalar = *scalar;
      step.result = slotOf(op->getResult(i));
      code.steps.push_back(step);
    }
  }

  Code &code;
  llvm::DenseMap<Value, size_t> usesLeft;
  llvm::SmallVector<uint32_t> spare;
};

} // namespace

/// A recursive call overwrites its caller's slots, as it does the registers that they stand for.
static void addFunction(Code &code, mlir::func::FuncOp function) {
  FunctionLayout layout(code);
  for (mlir::Block &block : function.getBody())
    layout.add(block);
  for (auto call : function.getOps<mlir::func::CallOp>()) {
    auto callee =
        mlir::SymbolTable::lookupNearestSymbolFrom<mlir::func::FuncOp>(call, call.getCalleeAttr());
    if (!callee || callee.isExternal())
      continue;
    code.callees[call] = &callee.front();
    if (!code.starts.contains(&callee.front()))
      addFunction(code, callee);
  }
}

Program::Program(Operation *kernel) {
  auto made = std::make_unique<Code>();
  addFunction(*made, llvm::cast<mlir::func::FuncOp>(kernel));
  if (auto module = kernel->getParentOfType<mlir::ModuleOp>())
    llvm::append_range(made->variables, module.getOps<thread::DataOp>());
  code = std::move(made);
}

Program::Program(Program &&) noexcept = default;
Program::~Program() = default;
