// `.reuse` keeps an operand's value at one of the register file's ports, for the next read of that
// register there. A write of the register doesn't remove it.
#pragma once

#include "lifter/isa/Instruction.h"

namespace resass::lowering {

/// Clears each flag whose value isn't read from its port, within `code`, before the register's next
/// write. A later read could otherwise get the old value.
void dropStrayReuse(std::span<isa::Instruction> code);

} // namespace resass::lowering
