#include "diff/Program.h"

#include "lifter/flow/Code.h"
#include "lifter/isa/Form.h"

using namespace resass;
using namespace resass::diff;

/// ptxas puts unrelated code behind a trap. An edge into that would hide loops and join warp roles.
static flow::ControlFlow endingAtTraps(flow::ControlFlow flow,
                                       std::span<const isa::Instruction> code) {
  for (flow::Block &block : flow.blocks)
    if (block.ending == flow::Block::Ending::Fallthrough && block.end > block.begin &&
        code[block.end - 1].has("TRAP") && !code[block.end - 1].isGuarded()) {
      block.ending = flow::Block::Ending::End;
      block.successors.clear();
    }
  return flow;
}

Program::Program(std::shared_ptr<const ImageData> data, const Function &function,
                 const Launch &launch)
    : image(std::move(data)), function(function), constants(*image, function),
      architecture(image->cubin.architecture), arch(flow::archOf(architecture)),
      code(flow::decodeFunction(arch, function)),
      flow(endingAtTraps(flow::analyzeControlFlow(function, code), code)),
      references(findReferences(*image, constants, function, code, flow)),
      resources(measureResources(architecture, function, code, launch)) {
  for (uint32_t block = 0; block < flow.blocks.size(); ++block)
    blockOf.resize(flow.blocks[block].end, block);

  std::map<uint32_t, uint32_t> callees;
  for (const auto &[index, handover] : flow.handovers) {
    uint32_t label = references.all[index].label;
    if (code[index].mnemonic->flow != isa::Flow::Call || !flow::isDirectCall(code[index]) ||
        label == none)
      continue;
    if (const flow::Block &entry = flow.blocks[blockOf[label]];
        entry.isEntry && entry.begin == label)
      callees[index] = blockOf[label];
  }
  flow::SsaPlan plan = flow::planSsa(code, flow);
  values = findValues(code, flow, plan, callees);
  loops = findLoops(flow, plan);
}

std::string Program::text(uint32_t instruction) const {
  return isa::toString(arch, code[instruction]);
}

std::vector<OperandSpan> diff::findOperands(const isa::Instruction &instruction,
                                            std::string_view text) {
  std::vector<OperandSpan> spans;
  size_t cursor = text.find(' ');
  if (instruction.isGuarded()) {
    spans.push_back({Input::Guard, 0, cursor});
    cursor = text.find(' ', cursor + 1);
  }
  std::string part;
  for (size_t slot = 0; slot < instruction.operands.size(); ++slot) {
    const isa::Operand &operand = instruction.operands[slot];
    if (operand.kind == isa::OperandKind::None || operand.isOmitted)
      continue;
    part.clear();
    isa::print(operand, instruction, part);
    size_t begin = text.find(part, cursor);
    cursor = begin + part.size();
    spans.push_back({static_cast<uint8_t>(Input::Operand + slot), begin, cursor});
  }
  return spans;
}
