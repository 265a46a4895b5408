#include "dialects/sass/Verify.h"

#include "dialects/sass/Syntax.h"
#include "lifter/flow/ControlFlow.h"
#include "lifter/isa/Isa.h"

using namespace mlir;
using namespace resass;
using namespace resass::sass;

/// Whether `types` starts with the registers that `enumerate` visits, and has no others unless
/// `allowsMore`.
template <typename Enumerate>
static bool holdsRegisters(TypeRange types, bool allowsMore, const Enumerate &enumerate) {
  size_t count = 0;
  bool matches = true;
  enumerate([&](flow::RegisterId id) {
    auto type = count < types.size() ? dyn_cast<RegisterType>(types[count++]) : nullptr;
    matches &= type && type.getId() == id;
  });
  return matches && (allowsMore || count == types.size());
}

static LogicalResult verifySuccessors(Operation *op, const isa::Instruction &instruction,
                                      OperandRange &own) {
  if (Attribute stated = op->getAttr(attribute::segments); stated || op->hasSuccessors()) {
    auto segments = dyn_cast_or_null<DenseI32ArrayAttr>(stated);
    int64_t total = 0;
    for (int32_t size : segments ? segments.asArrayRef() : ArrayRef<int32_t>())
      total += size < 0 ? INT32_MAX : size;
    if (!segments || segments.size() != op->getNumSuccessors() + 1 || total != op->getNumOperands())
      return op->emitOpError("has segments that don't match its operands");
    own = own.take_front(segments[0]);
  }
  if (!op->hasTrait<OpTrait::IsTerminator>())
    return success();
  unsigned taken = op->getNumSuccessors();
  if (flow::isConditional(instruction)) {
    if (!taken-- || op->getSuccessors().back() != op->getBlock()->getNextNode())
      return op->emitOpError("is conditional, so 'next' must name the block that follows");
  }
  isa::Flow kind = instruction.mnemonic->flow;
  bool hasTarget =
      kind != isa::Flow::Exit && kind != isa::Flow::Return && flow::findTarget(instruction);
  if (kind != isa::Flow::IndirectBranch && taken > unsigned{hasTarget})
    return op->emitOpError("has more successors than it can reach");
  return success();
}

LogicalResult sass::verifyInstruction(Operation *op) {
  auto attribute = op->getAttrOfType<InstructionAttr>(attribute::instruction);
  if (!attribute || attribute.getValue().mnemonic != mnemonicOf(op->getName().getStringRef()))
    return op->emitOpError("needs an 'instruction' of its own mnemonic");
  auto function = dyn_cast_or_null<FunctionOp>(op->getParentOp());
  if (!function)
    return op->emitOpError("must stand in a sass.function");
  const isa::Instruction &instruction = attribute.getValue();
  OperandRange own = op->getOperands();
  if (failed(verifySuccessors(op, instruction, own)))
    return failure();
  isa::Flow kind = instruction.mnemonic->flow;
  if (!holdsRegisters(own.getTypes(), kind == isa::Flow::Call || kind == isa::Flow::Return,
                      [&](auto visit) { flow::forEachInput(instruction, visit); }))
    return op->emitOpError("has operands that are not in the registers that it reads");
  if (!holdsRegisters(op->getResultTypes(), kind == isa::Flow::Call,
                      [&](auto visit) { flow::forEachWritten(instruction, visit); }))
    return op->emitOpError("has results that are not in the registers that it writes");
  return success();
}

static LogicalResult verifyVersion(Operation *op, uint32_t version) {
  if (version == formatVersion)
    return success();
  return op->emitError() << "this is another version of the format; this resass reads version "
                         << formatVersion;
}

LogicalResult ImageOp::verify() { return verifyVersion(*this, getVersion()); }

LogicalResult FunctionOp::verify() {
  if (!isa::findArch(getArchitecture()))
    return emitError() << "'" << getArchitecture() << "' is not a supported architecture";
  for (auto threads : {getRequiredThreads(), getMaxThreads()})
    if (threads && threads->size() != 3)
      return emitError("a thread count has three dimensions");
  return verifyVersion(*this, getVersion());
}

/// Blocks are laid out in order, and an address names one instruction.
static LogicalResult verifyLayout(FunctionOp function) {
  isa::Arch arch = function.getArch();
  DenseSet<uint64_t> addresses;
  for (Block &block : function.getBody()) {
    for (BlockArgument argument : block.getArguments())
      if (!llvm::isa<RegisterType>(argument.getType()))
        return emitError(argument.getLoc(), "a block's arguments must be registers");
    for (Operation &op : block) {
      if (auto instruction = dyn_cast<InstructionOp>(op)) {
        uint32_t address = instruction.getInstruction().address;
        if (instruction.getArch() != arch)
          return op.emitOpError("is for another architecture than its function");
        if (address != noAddress && !addresses.insert(address).second)
          return op.emitOpError("repeats an address; leave 'at' off an added instruction");
      } else if (auto fallthrough = dyn_cast<FallthroughOp>(op)) {
        if (fallthrough.getNext() != block.getNextNode())
          return op.emitOpError("must name the block that follows");
      } else if (!llvm::isa<EndOp>(op)) {
        return op.emitOpError("is not an instruction");
      }
    }
  }
  return success();
}

void sass::forEachHazard(FunctionOp function,
                         function_ref<void(InstructionOp, const flow::Hazard &)> visit) {
  DenseMap<Block *, uint32_t> numbers;
  for (Block &block : function.getBody())
    numbers.try_emplace(&block, numbers.size());
  std::vector<flow::ScheduledBlock> blocks;
  std::vector<std::vector<InstructionOp>> ops;
  for (Block &block : function.getBody()) {
    flow::ScheduledBlock &scheduled = blocks.emplace_back();
    ops.emplace_back();
    for (Operation &op : block)
      if (auto instruction = dyn_cast<InstructionOp>(op)) {
        scheduled.instructions.push_back(&instruction.getInstruction());
        ops.back().push_back(instruction);
      }
    for (Block *successor : block.getSuccessors())
      scheduled.successors.push_back(numbers.at(successor));
  }
  for (const flow::Hazard &hazard : flow::findHazards(blocks))
    visit(ops[hazard.block][hazard.index], hazard);
}

static LogicalResult verifyWaits(FunctionOp function) {
  bool waits = true;
  forEachHazard(function, [&](InstructionOp op, const flow::Hazard &hazard) {
    if (op->hasAttr(attribute::unchecked) || !std::exchange(waits, false))
      return;
    InFlightDiagnostic error = op->emitOpError("reads ")
                               << registerName(flow::registerOf(hazard.id)) << " before `"
                               << isa::toString(op.getArch(), *hazard.producer)
                               << "` is known to have written it: ";
    if (unsigned board = hazard.producer->control.writeBarrier; board != isa::Control::noBarrier)
      error << "add 'wait " << board << "'";
    else
      error << "give that a 'write' scoreboard and wait for it";
  });
  return success(waits);
}

LogicalResult FunctionOp::verifyRegions() {
  return failure(failed(verifyLayout(*this)) || failed(verifyRegisters(*this)) ||
                 failed(verifyWaits(*this)));
}
