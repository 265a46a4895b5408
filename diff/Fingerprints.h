// Hashes of instructions that ignore register names, addresses, order and scheduling. They only
// propose pairs: whether a pair differs is decided on the instructions themselves.
#pragma once

#include "diff/Program.h"

namespace resass::diff {

/// Each member has a hash for each instruction.
struct Fingerprints {
  explicit Fingerprints(const Program &program);

  std::vector<Hash> mnemonic;
  /// The instruction alone.
  std::vector<Hash> shape;
  /// With its direct producers and users.
  std::vector<Hash> near;
  /// With all that flows into it, and with all that it flows into. One change leaves either of
  /// these intact in most instructions.
  std::vector<Hash> forward, backward;
  /// With all that is connected to it.
  std::vector<Hash> exact;
};

/// The operand without the names of its registers and its scheduling hints.
isa::Operand anonymous(isa::Operand operand);

/// The hash of an instruction alone. `reference` may be empty.
Hash shapeOf(const isa::Instruction &instruction, const Reference &reference);

} // namespace resass::diff
