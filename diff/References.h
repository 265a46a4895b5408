// What the numbers in operands stand for, so that an address that only moved is no change.
#pragma once

#include "diff/Constants.h"
#include "diff/Pairing.h"
#include "lifter/flow/ControlFlow.h"

namespace resass::diff {

struct Reference {
  enum class Kind : uint8_t {
    None,
    /// The operand's number is the address of the instruction `label`.
    Code,
    /// The operand's number is where the data `name` lies in a constant bank.
    Data,
    /// The loader adds the address of `name` to the operand's number.
    Relocation,
  };

  bool explainsNumberOf(size_t operand) const {
    return operand == slot && (kind == Kind::Code || kind == Kind::Data);
  }

  Kind kind = Kind::None;
  uint8_t slot = 0;
  /// A register can lead the access to any `__constant__` variable.
  bool reachesAnyVariable = false;
  uint32_t label = none;
  /// Such as `table+0x10`, or a literal's bits.
  std::string name;
  /// Of the initial bytes behind `name`.
  Hash contents = 0;
};

struct References {
  /// For each instruction.
  std::vector<Reference> all;
  /// The initial contents of the `__constant__` variables, if a reference reaches any of them.
  std::map<std::string, Hash> variables;
};

References findReferences(const ImageData &image, const Constants &constants,
                          const Function &function, std::span<const isa::Instruction> code,
                          const flow::ControlFlow &flow);

/// Whether a `__constant__` variable that both may reach starts out differently.
bool variablesDiffer(const References &a, const References &b);

/// The most bytes that the instruction can access at one address.
uint32_t accessBytes(const isa::Instruction &instruction);

} // namespace resass::diff
