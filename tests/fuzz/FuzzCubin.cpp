// libFuzzer entry point. The input is a cubin, which goes through all that `lift` and `assemble`
// do without MLIR.

#include "lifter/container/CodeMotion.h"
#include "lifter/flow/Code.h"
#include "lifter/flow/Scoreboards.h"
#include "lifter/flow/Ssa.h"

using namespace resass;

static void analyze(isa::Arch arch, const Function &function) {
  std::string listing;
  if (!flow::appendListing(arch, function, true, listing).empty())
    return;
  std::vector<isa::Instruction> code = flow::decodeFunction(arch, function);
  flow::ControlFlow control = flow::analyzeControlFlow(function, code);
  flow::planSsa(code, control);
  std::vector<flow::ScheduledBlock> blocks;
  for (const flow::Block &block : control.blocks) {
    blocks.push_back({.successors = block.successors});
    for (uint32_t i = block.begin; i < block.end; ++i)
      blocks.back().instructions.push_back(&code[i]);
  }
  flow::findHazards(blocks);
}

/// Moves each instruction to twice its address.
static void spread(elf::Layout &layout, const Function &function) {
  CodeMotion motion{.hasSubroutinePointers = !function.subroutines.empty()};
  for (uint32_t i = 0; i <= function.instructionCount(); ++i)
    motion.labels.push_back(2 * i * instructionBytes);
  motion.instructions.assign(motion.labels.begin(), motion.labels.end() - 1);
  for (const info::IndirectBranch &branch : function.indirectBranches)
    if (motion.instruction(branch.address))
      for (uint32_t target : branch.targets)
        motion.jumpTables[branch.address].push_back(motion.label(target));
  layout.sections[function.section].contents.resize(2 * function.code.size());
  followCode(layout, function.section, motion);
  setRegisterCount(layout, function.section, 255);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) try {
  Cubin cubin(Bytes(data, size));
  for (const Function &function : cubin.functions)
    analyze(flow::archOf(cubin.architecture), function);
  elf::Layout layout(cubin.elf);
  layout.write();
  if (!cubin.functions.empty())
    spread(layout, cubin.functions[size % cubin.functions.size()]);
  layout.write();
  return 0;
} catch (const InputError &) {
  return 0;
} catch (const Decline &) {
  return 0;
}
