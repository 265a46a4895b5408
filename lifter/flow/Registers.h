// One numbering for the registers of all files, and the registers that an instruction touches.
#pragma once

#include "lifter/isa/Instruction.h"

#include <bitset>

namespace resass::flow {

/// R0 to R254, then UR, P, UP and B. The zero registers have no number.
using RegisterId = uint16_t;

constexpr RegisterId firstId(isa::RegisterFile file) {
  constexpr RegisterId starts[] = {0, 0, 255, 510, 517, 524};
  return starts[static_cast<int>(file)];
}
inline constexpr RegisterId registerCount = 540;

constexpr RegisterId idOf(isa::Register reg) { return firstId(reg.file) + reg.index; }

constexpr isa::Register registerOf(RegisterId id) {
  using enum isa::RegisterFile;
  for (isa::RegisterFile file : {B, UP, P, UR})
    if (id >= firstId(file))
      return {file, static_cast<uint8_t>(id - firstId(file))};
  return {R, static_cast<uint8_t>(id)};
}

using RegisterSet = std::bitset<registerCount>;

/// The registers of `reg` that hold a value, lowest first. `mask` picks among the first 32.
template <typename Visit>
void forEachRegister(isa::Register reg, Visit &&visit, uint32_t mask = UINT32_MAX) {
  for (unsigned i = 0; i < reg.count && reg.index + i < isa::zeroIndex(reg.file); ++i)
    if (mask >> (i % 32) & 1)
      visit(static_cast<RegisterId>(idOf(reg) + i));
}

/// The registers of an operand's `reg`.
template <typename Visit>
void forEachRegister(const isa::Operand &operand, Visit &&visit) {
  bool isMasked = operand.kind == isa::OperandKind::Predicates;
  forEachRegister(operand.reg, visit, isMasked ? operand.value : UINT32_MAX);
}

inline bool isMemory(const isa::Operand &operand) {
  return operand.kind == isa::OperandKind::Address || operand.kind == isa::OperandKind::Constant;
}
inline bool readsReg(const isa::Operand &operand) { return operand.isRead || isMemory(operand); }
inline bool writesReg(const isa::Operand &operand) {
  return operand.isWritten && !isMemory(operand);
}

/// An operand's `descriptor`, then its `reg` if that is read, then its `uniform`.
template <typename Visit>
void forEachRead(const isa::Operand &operand, Visit &&visit) {
  forEachRegister(operand.descriptor, visit);
  if (readsReg(operand))
    forEachRegister(operand, visit);
  forEachRegister(operand.uniform, visit);
}

/// The guard, then the operands' registers in slot order.
template <typename Visit>
void forEachRead(const isa::Instruction &instruction, Visit &&visit) {
  forEachRegister(instruction.guard, visit);
  for (const isa::Operand &operand : instruction.operands)
    forEachRead(operand, visit);
}

template <typename Visit>
void forEachWritten(const isa::Instruction &instruction, Visit &&visit) {
  for (const isa::Operand &operand : instruction.operands)
    if (writesReg(operand))
      forEachRegister(operand, visit);
}

/// What the results depend on: the registers read, then those that a failed guard would preserve.
template <typename Visit>
void forEachInput(const isa::Instruction &instruction, Visit &&visit) {
  forEachRead(instruction, visit);
  if (instruction.isGuarded())
    forEachWritten(instruction, visit);
}

template <typename Visit>
void forEachRegister(const RegisterSet &set, Visit &&visit) {
  for (RegisterId id = 0; id < registerCount; ++id)
    if (set[id])
      visit(id);
}

} // namespace resass::flow
