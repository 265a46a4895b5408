#include "diff/Resources.h"

#include <algorithm>

using namespace resass;
using namespace resass::diff;

/// The block size for occupancy where neither the cubin nor the user gives one.
static constexpr uint32_t usualThreads = 128;

static uint64_t roundUp(uint64_t value, uint64_t unit) { return (value + unit - 1) / unit * unit; }

static uint32_t threadsIn(const std::optional<Function::Dimensions> &block) {
  return block ? (*block)[0] * (*block)[1] * (*block)[2] : 0;
}

Occupancy diff::occupancyOf(Architecture architecture, uint32_t threads, uint32_t registers,
                            uint64_t sharedBytes) {
  const isa::ArchFacts &limit = isa::nearestFacts(architecture.sm);
  if (threads < 1 || threads > 1024)
    return {};
  // Each of four partitions has 16,384 registers, and gives them to its warps 256 at a time.
  uint64_t warps = roundUp(threads, 32) / 32;
  uint64_t byRegisters = 4 * (16384 / roundUp(uint64_t{32} * std::max(registers, 1U), 256)) / warps;
  uint64_t byShared =
      uint64_t{limit.sharedKibibytes} * 1024 / roundUp(std::max<uint64_t>(sharedBytes, 1), 128);
  uint64_t blocks = std::min<uint64_t>({limit.blocks, limit.warps / warps, byRegisters, byShared});
  return {uint32_t(blocks), uint32_t(blocks * warps), uint32_t(100 * blocks * warps / limit.warps)};
}

std::vector<Resource> diff::measureResources(Architecture architecture, const Function &function,
                                             std::span<const isa::Instruction> code,
                                             const Launch &launch) {
  auto count = [&](std::string_view name) {
    return static_cast<uint32_t>(std::ranges::count(
        code, name, [](const isa::Instruction &each) { return each.mnemonic->name; }));
  };
  uint32_t bound =
      threadsIn(function.requiredThreads ? function.requiredThreads : function.maxThreads);
  uint32_t threads = launch.threads.value_or(bound ? bound : usualThreads);
  // From sm_90 on, a function that uses shared memory counts the reserved bytes in.
  const isa::ArchFacts &facts = isa::nearestFacts(architecture.sm);
  uint32_t shared = function.sharedBytes;
  if (shared >= facts.sharedBegin)
    shared -= facts.sharedBegin;
  Occupancy occupancy =
      occupancyOf(architecture, threads, function.registers,
                  uint64_t{shared} + facts.reservedSharedBytes + launch.dynamicSharedBytes);
  return {{"instructions", "instructions", static_cast<uint32_t>(code.size())},
          {"registers", "registers", function.registers},
          {"stack_bytes", "stack bytes", function.stackBytes},
          {"local_stores", "local stores (spills)", count("STL")},
          {"local_loads", "local loads (refills)", count("LDL")},
          {"shared_bytes", "static shared bytes", shared, true},
          {"dynamic_shared_bytes", "dynamic shared bytes", launch.dynamicSharedBytes},
          {"parameter_bytes", "parameter bytes", function.parameterBytes, true},
          {"thread_bound", "launch bound", bound, true},
          {"threads", "threads for occupancy", threads},
          {"blocks_per_sm", "blocks per SM", occupancy.blocks},
          {"occupancy_percent", "occupancy, %", occupancy.percent}};
}
