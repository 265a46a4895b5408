#include "lowering/ptxas/Steps.h"

#include "lifter/flow/Code.h"
#include "lifter/flow/GroupProducts.h"
#include "support/Error.h"

#include <algorithm>

using namespace resass;
using namespace resass::lowering;

std::optional<MachineCode> lowering::decodeWhole(const Cubin &cubin, const Function &function) {
  MachineCode machine{flow::archOf(cubin.architecture)};
  try {
    machine.code = flow::decodeFunction(machine.arch, function);
  } catch (const Decline &) {
    return std::nullopt;
  }
  machine.graph = flow::analyzeControlFlow(function, machine.code);
  return machine;
}

static std::span<const isa::Instruction> findSteps(const MachineCode &machine) {
  std::span<const isa::Instruction> code = machine.code, steps = code;
  for (const flow::Block &block : machine.graph.blocks)
    for (uint32_t next : block.successors) {
      uint32_t head = machine.graph.blocks[next].begin;
      if (head >= block.end || !flow::isConditional(code[block.end - 1]))
        continue;
      auto loop = code.subspan(head, block.end - head);
      if (loop.size() < steps.size() && std::ranges::any_of(loop, flow::isGroupProduct))
        steps = loop;
    }
  return steps;
}

bool lowering::spillsInSteps(const MachineCode &machine) {
  return std::ranges::any_of(findSteps(machine), [](const isa::Instruction &it) {
    return it.mnemonic->name == "LDL" || it.mnemonic->name == "STL";
  });
}
