#pragma once

#include "diff/Loops.h"
#include "diff/References.h"
#include "diff/Resources.h"
#include "diff/Values.h"

namespace resass::diff {

/// A function with all that a comparison needs to know of it. It refers to `function`.
struct Program {
  /// Throws Decline for an unsupported architecture or an unknown instruction.
  Program(std::shared_ptr<const ImageData> data, const Function &function,
          const Launch &launch = {});

  uint32_t size() const { return code.size(); }
  bool isEmpty(uint32_t block) const { return flow.blocks[block].begin == flow.blocks[block].end; }
  uint32_t next(uint32_t block) const { return runsOnInto(code, flow, block); }
  /// As `disasm` spells it.
  std::string text(uint32_t instruction) const;

  std::shared_ptr<const ImageData> image;
  const Function &function;
  Constants constants;
  Architecture architecture;
  isa::Arch arch;
  std::vector<isa::Instruction> code;
  flow::ControlFlow flow;
  /// For each instruction.
  std::vector<uint32_t> blockOf;
  References references;
  Values values;
  Loops loops;
  std::vector<Resource> resources;
};

/// Where an operand stands in an instruction's text.
struct OperandSpan {
  /// `Input::Guard`, or `Input::Operand` plus its slot.
  uint8_t port;
  size_t begin, end;
};

/// `text` is the instruction's. Operands that it leaves out have no span.
std::vector<OperandSpan> findOperands(const isa::Instruction &instruction, std::string_view text);

} // namespace resass::diff
