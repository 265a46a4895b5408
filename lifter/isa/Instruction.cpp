#include "lifter/isa/Instruction.h"

#include <algorithm>
#include <utility>

namespace resass::isa {

bool Instruction::has(std::string_view modifier) const {
  return std::ranges::find(modifiers, modifier) != modifiers.end();
}

const Operand *Instruction::find(std::string_view slot) const {
  for (size_t i = 0; i < operands.size() && i < mnemonic->slots.size(); ++i)
    if (mnemonic->slots[i].name == slot)
      return &operands[i];
  return nullptr;
}

Operand *Instruction::find(std::string_view slot) {
  return const_cast<Operand *>(std::as_const(*this).find(slot));
}

} // namespace resass::isa
