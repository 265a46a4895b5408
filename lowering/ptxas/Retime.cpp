#include "lowering/ptxas/Retime.h"

#include "lifter/flow/Scoreboards.h"
#include "lifter/isa/Isa.h"
#include "lowering/ptxas/Reorder.h"
#include "lowering/ptxas/Steps.h"

#include <cstring>

using namespace resass;
using namespace resass::lowering;

static bool hasHazard(const flow::ControlFlow &graph, std::span<const isa::Instruction> code) {
  std::vector<flow::ScheduledBlock> blocks;
  for (const flow::Block &block : graph.blocks) {
    blocks.push_back({.successors = block.successors});
    for (uint32_t i = block.begin; i < block.end; ++i)
      blocks.back().instructions.push_back(&code[i]);
  }
  return !flow::findHazards(blocks).empty();
}

static bool usesSpecialUnit(const isa::Instruction &instruction) {
  return flow::unitOf(*instruction.mnemonic) == "MUFU";
}

/// Each has an instruction before it and one after it.
static std::vector<std::span<isa::Instruction>> findRuns(const flow::ControlFlow &graph,
                                                         std::span<isa::Instruction> code) {
  constexpr int leastSpecial = 12;
  std::vector<std::span<isa::Instruction>> runs;
  for (const flow::Block &block : graph.blocks)
    for (uint32_t begin = block.begin, end = 0; begin < block.end; begin = end + 1) {
      for (end = begin; end < block.end && isReorderable(code[end]);)
        ++end;
      std::span<isa::Instruction> run = code.subspan(begin, end - begin);
      if (begin > 0 && end < code.size() &&
          std::ranges::count_if(run, usesSpecialUnit) >= leastSpecial)
        runs.push_back(run);
    }
  return runs;
}

/// The scoreboards that special functions release in `code`.
static std::vector<uint8_t> specialScoreboards(std::span<const isa::Instruction> code) {
  std::set<uint8_t> found;
  for (const isa::Instruction &instruction : code)
    if (usesSpecialUnit(instruction))
      found.insert({instruction.control.writeBarrier, instruction.control.readBarrier});
  found.erase(isa::Control::noBarrier);
  return {found.begin(), found.end()};
}

static uint8_t maskOf(std::span<const uint8_t> scoreboards) {
  uint8_t mask = 0;
  for (uint8_t scoreboard : scoreboards)
    mask |= 1U << scoreboard;
  return mask;
}

/// Instructions keep their old addresses. Returns whether any moved.
static bool reorderRuns(const flow::ControlFlow &graph, std::vector<isa::Instruction> &code) {
  std::vector<std::span<isa::Instruction>> runs = findRuns(graph, code);
  std::vector<uint8_t> all = specialScoreboards(code);
  if (runs.empty() || all.empty())
    return false;
  auto own = llvm::map_to_vector(runs, specialScoreboards);
  // ptxas lets one result's scoreboard stand for earlier ones. Those outside a run can't rely on
  // it.
  for (isa::Instruction &instruction : code)
    if (usesSpecialUnit(instruction) && instruction.control.writeBarrier == isa::Control::noBarrier)
      instruction.control.writeBarrier = all.front();

  for (auto [run, scoreboards] : llvm::zip(runs, own)) {
    if (scoreboards.empty())
      scoreboards = all;
    uint8_t waitMask = maskOf(all);
    for (const isa::Instruction &instruction : run)
      waitMask |= instruction.control.waitMask;
    std::ranges::move(reorder(run, waitMask, scoreboards), run.begin());
    isa::Instruction &before = *(run.data() - 1), &after = *(run.data() + run.size());
    before.control.stall = std::max<uint8_t>(before.control.stall, 2);
    for (isa::Operand &operand : before.operands)
      operand.reuse = false;
    after.control.waitMask |= maskOf(scoreboards);
  }
  return true;
}

static void moveOrigins(std::vector<Origin> &origins, const std::string &function,
                        std::span<const isa::Instruction> code) {
  std::vector<uint32_t> moved(code.size());
  for (auto [place, instruction] : llvm::enumerate(code))
    moved[instruction.address / instructionBytes] = place * instructionBytes;
  for (Origin &origin : origins)
    if (auto found = origin.instructions.find(function); found != origin.instructions.end()) {
      for (uint32_t &address : found->second)
        address = moved[address / instructionBytes];
      std::ranges::sort(found->second);
    }
}

void lowering::retime(std::vector<uint8_t> &bytes, std::vector<Origin> &origins) {
  Cubin cubin(bytes);
  for (const Function &function : cubin.functions) {
    std::optional<MachineCode> machine = decodeWhole(cubin, function);
    if (!machine)
      continue;
    auto &[arch, code, graph] = *machine;
    if (!function.relocations.empty() || !reorderRuns(graph, code) || hasHazard(graph, code))
      continue;
    // Only branches encode their address, and those haven't moved.
    uint8_t *target = bytes.data() + (function.code.data() - bytes.data());
    for (auto [place, instruction] : llvm::enumerate(code)) {
      isa::Word word = isa::encode(arch, instruction);
      std::memcpy(target + place * instructionBytes, &word, sizeof word);
    }
    moveOrigins(origins, function.name, code);
  }
}
