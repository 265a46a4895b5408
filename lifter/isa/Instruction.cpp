#include "lifter/isa/Instruction.h"

#include <algorithm>
#include <array>
#include <utility>

namespace resass::isa {

static constexpr std::array archs = {Arch::Sm80, Arch::Sm86, Arch::Sm87,
                                     Arch::Sm89, Arch::Sm90, Arch::Sm90a};
static constexpr std::array<std::string_view, archs.size()> archNames = {
    "sm_80", "sm_86", "sm_87", "sm_89", "sm_90", "sm_90a"};

std::span<const Arch> allArchs() { return archs; }

std::optional<Arch> findArch(std::string_view name) {
  for (Arch arch : archs)
    if (archName(arch) == name)
      return arch;
  return std::nullopt;
}

std::string_view archName(Arch arch) { return archNames[static_cast<size_t>(arch)]; }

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
