// Decoding, encoding and printing, all driven by the description in lifter/isa/families.
// Everything here may be called from several threads.
#pragma once

#include "lifter/isa/Instruction.h"

#include <span>
#include <string>

namespace resass::isa {

/// The mnemonics of all architectures, in the description's order.
std::span<const Mnemonic> allMnemonics();
const Mnemonic *findMnemonic(std::string_view name);

/// Every modifier that some form of the mnemonic takes on this architecture, sorted.
std::vector<std::string_view> modifiersOf(Arch arch, const Mnemonic &mnemonic);

/// Decodes the word at `address` into `result`, whose storage is reused. Returns false if the
/// description doesn't account for every bit.
bool decode(Arch arch, Word word, uint32_t address, Instruction &result);
std::optional<Instruction> decode(Arch arch, Word word, uint32_t address = 0);

/// The inverse of `decode`. The order of modifiers matters only where two fields share a name
/// (F2F.F16.F32). Throws InputError that names the modifier or operand that no form takes.
/// To learn an edited instruction's register counts, decode the result.
Word encode(Arch arch, const Instruction &instruction);

/// Appends the text that `cuobjdump -sass` prints, from the guard to the semicolon.
void print(Arch arch, const Instruction &instruction, std::string &out);
std::string toString(Arch arch, const Instruction &instruction);

/// The inverse of `print`, for an instruction that takes the place of `before`. From that come the
/// address, the control bits, and what the text doesn't show. Throws InputError.
Word assemble(Arch arch, std::string_view text, const Instruction &before);
Control parseControl(std::string_view text);

/// Appends "R4", "URZ", "PT", "B0".
void print(Register reg, std::string &out);

/// Appends "[B0-----:R-:W2:Y:S04]": barriers waited for, read and write barrier, yield, stall.
void print(Control control, std::string &out);

} // namespace resass::isa
