// The basic blocks of a function, and what its calls and returns hand over.
#pragma once

#include "lifter/container/Cubin.h"
#include "lifter/flow/Registers.h"

#include <map>
#include <set>

namespace resass::flow {

struct Block {
  enum class Ending : uint8_t {
    /// The last instruction is a branch, return or exit.
    Terminator,
    Fallthrough,
    /// Nothing follows, or a subroutine does.
    End,
  };

  /// The indices of its instructions. A block at the function's start or end may be empty.
  uint32_t begin = 0, end = 0;
  Ending ending = Ending::End;
  /// The function or a subroutine starts here.
  bool isEntry = false;
  /// The targets taken, and last the next block if control can run on into it.
  std::vector<uint32_t> successors;
};

/// The registers that a call or return reads and writes without naming them.
struct Handover {
  RegisterSet reads, writes;
};

struct ControlFlow {
  /// In address order. Nothing branches to the first.
  std::vector<Block> blocks;
  /// By instruction index.
  std::map<uint32_t, Handover> handovers;
  /// The indices of the instructions whose immediate is the address at which a call returns.
  std::set<uint32_t> returnAddresses;
  /// Those whose immediate is the address of a LEPC.
  std::set<uint32_t> instructionAddresses;
};

/// `foreign` has the registers that callees in other sections may touch.
ControlFlow analyzeControlFlow(const Function &function, std::span<const isa::Instruction> code,
                               const RegisterSet &foreign = {});

/// Whether a branch, return or exit can be passed over.
bool isConditional(const isa::Instruction &instruction);

/// The operand that holds a code address, or null.
const isa::Operand *findTarget(const isa::Instruction &instruction);

/// Whether a call's target is its callee, and not the base to which a register is added.
bool isDirectCall(const isa::Instruction &instruction);

} // namespace resass::flow
