// libFuzzer entry point. The input is an architecture, a word, an address and a list of edits.

#include "lifter/isa/Isa.h"
#include "support/Error.h"

#include <cstdlib>
#include <cstring>

using namespace resass;
using namespace resass::isa;

namespace {

struct FuzzInput {
  Word word;
  uint32_t address;
  uint8_t arch;
};

/// What a user might do to an operand in the IR.
struct FuzzEdit {
  int64_t value;
  uint8_t slot, what;
};

void applyEdit(const FuzzEdit &edit, Arch arch, Instruction &instruction) {
  Operand spare;
  Operand &operand =
      edit.slot < instruction.operands.size() ? instruction.operands[edit.slot] : spare;
  auto choice = static_cast<uint64_t>(edit.value);
  std::vector<std::string_view> modifiers = modifiersOf(arch, *instruction.mnemonic);
  switch (edit.what % 8) {
  case 0:
    operand.value = edit.value;
    break;
  case 1:
    operand.reg.index = choice;
    break;
  case 2:
    operand.reg.file = static_cast<RegisterFile>(choice % (int(RegisterFile::B) + 1));
    break;
  case 3:
    operand.kind = static_cast<OperandKind>(choice % (int(OperandKind::Name) + 1));
    break;
  case 4:
    operand.negate = choice & 1, operand.absolute = choice & 2;
    operand.invert = choice & 4, operand.reuse = choice & 8;
    break;
  case 5:
    instruction.modifiers.push_back(modifiers.empty() ? "X" : modifiers[choice % modifiers.size()]);
    break;
  case 6:
    instruction.modifiers.resize(std::min<size_t>(choice % 8, instruction.modifiers.size()));
    break;
  default:
    instruction.mnemonic = &allMnemonics()[choice % allMnemonics().size()];
  }
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  FuzzInput input;
  if (size < sizeof(input))
    return 0;
  std::memcpy(&input, data, sizeof(input));
  Arch arch = allArchs()[input.arch % allArchs().size()];
  std::optional<Instruction> instruction = decode(arch, input.word, input.address);
  if (!instruction)
    return 0;
  if (toString(arch, *instruction).empty() || encode(arch, *instruction) != input.word)
    std::abort();

  // An edited instruction is refused, or else encodes to a word that decodes.
  for (size_t at = sizeof(input); at + sizeof(FuzzEdit) <= size; at += sizeof(FuzzEdit)) {
    FuzzEdit edit;
    std::memcpy(&edit, data + at, sizeof(edit));
    applyEdit(edit, arch, *instruction);
  }
  try {
    if (!decode(arch, encode(arch, *instruction), input.address))
      std::abort();
  } catch (const InputError &) {
    return 0;
  }
  return 0;
}
