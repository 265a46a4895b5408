#include "lowering/ptxas/HeldFactors.h"

using namespace resass;

namespace {

class Definitions {
public:
  Definitions(const flow::ControlFlow &graph, std::span<const isa::Instruction> code)
      : before(code.size()), written(code.size()) {
    for (const flow::Block &block : graph.blocks) {
      for (uint32_t i = block.begin; i < block.end; ++i) {
        flow::forEachWritten(code[i], [&](flow::RegisterId id) { written[i].set(id); });
        if (i > block.begin)
          before[i].push_back(i - 1);
      }
      for (uint32_t next : block.successors)
        if (block.begin < block.end && graph.blocks[next].begin < code.size())
          before[graph.blocks[next].begin].push_back(block.end - 1);
    }
  }

  /// The instructions that may have been the last to write `id` when `reader` runs.
  std::set<uint32_t> reaching(uint32_t reader, flow::RegisterId id) const {
    std::set<uint32_t> writers;
    std::vector<bool> seen(before.size());
    for (std::vector<uint32_t> pending = before[reader]; !pending.empty();) {
      uint32_t i = pending.back();
      pending.pop_back();
      if (written[i][id])
        writers.insert(i);
      else if (!seen[i])
        pending.insert(pending.end(), before[i].begin(), before[i].end());
      seen[i] = true;
    }
    return writers;
  }

private:
  /// For each instruction, those that can run just before it.
  std::vector<std::vector<uint32_t>> before;
  std::vector<flow::RegisterSet> written;
};

} // namespace

static bool isOverFeaturesFromRegisters(const isa::Instruction &instruction) {
  auto isTransposed = [](const isa::Operand &operand) { return operand.name.ends_with("tnspB"); };
  return instruction.mnemonic->name == "HGMMA" &&
         instruction.find("a")->reg.file == isa::RegisterFile::R &&
         std::ranges::none_of(instruction.operands, isTransposed);
}

bool lowering::keepsHeldFactor(const MachineCode &machine, size_t registers) {
  const std::vector<isa::Instruction> &code = machine.code;
  Definitions definitions(machine.graph, code);
  std::set<std::pair<flow::RegisterId, uint32_t>> values;
  for (uint32_t i = 0; i < code.size(); ++i)
    if (isOverFeaturesFromRegisters(code[i]))
      flow::forEachRegister(*code[i].find("a"), [&](flow::RegisterId id) {
        for (uint32_t writer : definitions.reaching(i, id))
          values.emplace(id, writer);
      });
  return values.size() == registers;
}
