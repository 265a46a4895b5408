// A function's bytes as instructions and as text.
#pragma once

#include "lifter/container/LineTable.h"
#include "lifter/isa/Isa.h"

namespace resass::flow {

/// Throws Decline for an architecture that has no description.
isa::Arch archOf(Architecture architecture);

isa::Word wordAt(const Function &function, uint32_t address);

/// Throws Decline at the first unknown instruction.
std::vector<isa::Instruction> decodeFunction(isa::Arch arch, const Function &function);

/// The instruction's disassembly, or its bytes if it is unknown.
std::string instructionText(isa::Arch arch, const Function &function, uint32_t address);

/// Gives a decline with an address in `function` its instruction's text, unless it has one.
void addInstructionText(const Cubin &cubin, const Function &function, Decline &decline);

/// Appends one line for each instruction, with its scheduling bits if `control` is set. Returns
/// the addresses of the unknown instructions, whose lines show their bytes.
/// With `sources`, a comment stands wherever the file or the line changes.
std::vector<uint32_t> appendListing(isa::Arch arch, const Function &function, bool control,
                                    std::string &out, const LineTable *sources = nullptr);

} // namespace resass::flow
