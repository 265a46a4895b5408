#pragma once

#include "lifter/flow/ControlFlow.h"

namespace resass::flow {

/// For the index of each call, the block that it calls. Nothing where the callee is in another
/// section or is reached through a pointer.
using Callees = std::map<uint32_t, std::optional<uint32_t>>;

/// Whether the code before the call at index `call` loads the address of the instruction after it.
bool setsReturnAddress(std::span<const isa::Instruction> code, uint32_t call);

/// Fills in the handovers and return addresses of `flow`.
///
/// ptxas gives the subroutines of a section no fixed convention, so a call reads every register
/// that its callee touches and writes every one that the callee writes, and a return reads the
/// latter. An unseen callee is taken to touch every register that the section mentions, and
/// `foreign`.
void analyzeCalls(std::span<const isa::Instruction> code, const Callees &callees,
                  const RegisterSet &foreign, ControlFlow &flow);

} // namespace resass::flow
