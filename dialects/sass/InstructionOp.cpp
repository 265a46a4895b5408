// Where each register of an instruction is among its op's operands and results. Nothing stores
// this: it follows from the instruction, in the order of lifter/flow/Registers.h.

#include "dialects/sass/Sass.h"
#include "lifter/flow/ControlFlow.h"

#include <numeric>

using namespace mlir;
using namespace resass;
using namespace resass::sass;

namespace {
struct RegisterCounter {
  void operator()(flow::RegisterId) { ++count; }
  unsigned count = 0;
};
} // namespace

template <typename Registers>
static unsigned countRegisters(const Registers &registers) {
  RegisterCounter counter;
  flow::forEachRegister(registers, counter);
  return counter.count;
}

static unsigned countSources(const isa::Operand &operand) {
  return flow::readsReg(operand) ? countRegisters(operand) : 0;
}

static unsigned countWritten(const isa::Operand &operand) {
  return flow::writesReg(operand) ? countRegisters(operand) : 0;
}

static unsigned readsBefore(const isa::Instruction &instruction, unsigned slot) {
  RegisterCounter counter{countRegisters(instruction.guard)};
  for (unsigned i = 0; i < slot; ++i)
    flow::forEachRead(instruction.operands[i], counter);
  return counter.count;
}

static unsigned writesBefore(const isa::Instruction &instruction, unsigned slot) {
  unsigned count = 0;
  for (unsigned i = 0; i < slot; ++i)
    count += countWritten(instruction.operands[i]);
  return count;
}

static InstructionAttr attributeOf(Operation *op) {
  return cast<InstructionAttr>(op->getAttr(attribute::instruction));
}

void sass::buildInstruction(OperationState &state, InstructionAttr instruction, ValueRange inputs) {
  state.addOperands(inputs);
  state.attributes.set(attribute::instruction, instruction);
  flow::forEachWritten(instruction.getValue(), [&](flow::RegisterId id) {
    state.addTypes(RegisterType::get(state.getContext(), id));
  });
}

isa::Arch InstructionOp::getArch() { return attributeOf(*this).getArch(); }

const isa::Instruction &InstructionOp::getInstruction() { return attributeOf(*this).getValue(); }

unsigned InstructionOp::getSlot(StringRef name) {
  const std::vector<isa::Slot> &slots = getInstruction().mnemonic->slots;
  return std::ranges::find(slots, std::string_view(name), &isa::Slot::name) - slots.begin();
}

OperandRange InstructionOp::getDescriptorSources(unsigned slot) {
  const isa::Instruction &instruction = getInstruction();
  return (*this)->getOperands().slice(readsBefore(instruction, slot),
                                      countRegisters(instruction.operands[slot].descriptor));
}

OperandRange InstructionOp::getSources(unsigned slot) {
  const isa::Instruction &instruction = getInstruction();
  const isa::Operand &operand = instruction.operands[slot];
  return (*this)->getOperands().slice(
      readsBefore(instruction, slot) + countRegisters(operand.descriptor), countSources(operand));
}

OperandRange InstructionOp::getUniformSources(unsigned slot) {
  const isa::Instruction &instruction = getInstruction();
  unsigned count = countRegisters(instruction.operands[slot].uniform);
  return (*this)->getOperands().slice(readsBefore(instruction, slot + 1) - count, count);
}

ResultRange InstructionOp::getWritten(unsigned slot) {
  const isa::Instruction &instruction = getInstruction();
  return (*this)->getResults().slice(writesBefore(instruction, slot),
                                     countWritten(instruction.operands[slot]));
}

OperandRange InstructionOp::getOldValues(unsigned slot) {
  const isa::Instruction &instruction = getInstruction();
  if (!instruction.isGuarded())
    return (*this)->getOperands().take_front(0);
  return (*this)->getOperands().slice(readsBefore(instruction, instruction.operands.size()) +
                                          writesBefore(instruction, slot),
                                      countWritten(instruction.operands[slot]));
}

Value InstructionOp::getGuard() {
  return getInstruction().guard.isZero() ? Value() : (*this)->getOperand(0);
}

OperandRange InstructionOp::getImplicitSources() {
  RegisterCounter inputs;
  flow::forEachInput(getInstruction(), inputs);
  OperandRange own = (*this)->getOperands();
  if (auto segments = (*this)->getAttrOfType<DenseI32ArrayAttr>(attribute::segments))
    own = own.take_front(segments[0]);
  return own.drop_front(inputs.count);
}

ResultRange InstructionOp::getImplicitResults() {
  const isa::Instruction &instruction = getInstruction();
  return (*this)->getResults().drop_front(writesBefore(instruction, instruction.operands.size()));
}

bool InstructionOp::isRelocated() { return (*this)->hasAttr(attribute::relocation); }

SmallVector<Edge, 1> InstructionOp::getTakenEdges() {
  SmallVector<Edge, 1> edges;
  Operation *op = *this;
  if (!op->hasSuccessors())
    return edges;
  auto segments = op->getAttrOfType<DenseI32ArrayAttr>(attribute::segments);
  unsigned count = op->getNumSuccessors() - flow::isConditional(getInstruction());
  for (unsigned i = 0, start = segments[0]; i < count; start += segments[++i])
    edges.push_back({op->getSuccessor(i), op->getOperands().slice(start, segments[i + 1])});
  return edges;
}

std::optional<Edge> InstructionOp::getNextEdge() {
  Operation *op = *this;
  if (!op->hasSuccessors() || !flow::isConditional(getInstruction()))
    return std::nullopt;
  auto segments = op->getAttrOfType<DenseI32ArrayAttr>(attribute::segments);
  return Edge{op->getSuccessors().back(),
              op->getOperands().take_back(segments.asArrayRef().back())};
}

SuccessorOperands sass::successorOperandsOf(Operation *op, unsigned index) {
  NamedAttribute segments = *op->getAttrDictionary().getNamed(attribute::segments);
  ArrayRef<int32_t> sizes = cast<DenseI32ArrayAttr>(segments.getValue());
  unsigned start = std::accumulate(sizes.begin(), sizes.begin() + index + 1, 0);
  return SuccessorOperands(
      MutableOperandRange(op, start, sizes[index + 1], {{index + 1, segments}}));
}
