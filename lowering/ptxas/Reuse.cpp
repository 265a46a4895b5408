#include "lowering/ptxas/Reuse.h"

#include "lifter/flow/Registers.h"
#include "lifter/isa/Isa.h"
#include "support/Error.h"

using namespace resass;

/// The flag's bit, or 0 if the operand has none. Ports don't follow the order of the text.
static uint64_t portOf(isa::Instruction instruction, size_t slot) try {
  instruction.operands[slot].reuse = false;
  uint64_t without = isa::encode(isa::Arch::Sm90a, instruction).high;
  instruction.operands[slot].reuse = true;
  return isa::encode(isa::Arch::Sm90a, instruction).high ^ without;
} catch (const InputError &) {
  return 0;
}

static bool isReadAgain(isa::Register reg, uint64_t port, std::span<const isa::Instruction> later) {
  for (const isa::Instruction &instruction : later) {
    for (size_t slot = 0; slot < instruction.operands.size(); ++slot)
      if (const isa::Operand &operand = instruction.operands[slot];
          operand.isRead && operand.reg == reg && !instruction.isGuarded() &&
          portOf(instruction, slot) == port)
        return true;
    bool isWritten = false;
    flow::forEachWritten(instruction,
                         [&](flow::RegisterId id) { isWritten |= id == flow::idOf(reg); });
    if (isWritten)
      return false;
  }
  return false;
}

void lowering::dropStrayReuse(std::span<isa::Instruction> code) {
  for (size_t i = 0; i < code.size(); ++i)
    for (size_t slot = 0; slot < code[i].operands.size(); ++slot)
      if (isa::Operand &operand = code[i].operands[slot]; operand.reuse)
        operand.reuse = isReadAgain(operand.reg, portOf(code[i], slot), code.subspan(i + 1));
}
