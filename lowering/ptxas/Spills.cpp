#include "lowering/ptxas/Spills.h"

#include "lifter/flow/Code.h"
#include "lifter/flow/ControlFlow.h"
#include "support/Error.h"

#include <algorithm>

using namespace resass;

bool lowering::spillsInSteps(const Cubin &cubin, const Function &function) {
  std::vector<isa::Instruction> code;
  try {
    code = flow::decodeFunction(flow::archOf(cubin.architecture), function);
  } catch (const Decline &) {
    return true;
  }
  auto multiplies = [](const isa::Instruction &it) { return it.mnemonic->name.ends_with("GMMA"); };
  std::span<const isa::Instruction> steps = code;
  flow::ControlFlow graph = flow::analyzeControlFlow(function, code);
  for (const flow::Block &block : graph.blocks)
    for (uint32_t next : block.successors) {
      uint32_t head = graph.blocks[next].begin;
      if (head >= block.end || !flow::isConditional(code[block.end - 1]))
        continue;
      auto loop = std::span(code).subspan(head, block.end - head);
      if (loop.size() < steps.size() && std::ranges::any_of(loop, multiplies))
        steps = loop;
    }
  return std::ranges::any_of(steps, [](const isa::Instruction &it) {
    return it.mnemonic->name == "LDL" || it.mnemonic->name == "STL";
  });
}
