#include "diff/Resources.h"

#include <algorithm>

using namespace resass;
using namespace resass::diff;

/// The block size for occupancy where neither the cubin nor the user gives one.
static constexpr uint32_t usualThreads = 128;
static constexpr uint32_t reservedSharedBytes = 1024;

static uint64_t roundUp(uint64_t value, uint64_t unit) { return (value + unit - 1) / unit * unit; }

static uint32_t threadsIn(const std::optional<Function::Dimensions> &block) {
  return block ? (*block)[0] * (*block)[1] * (*block)[2] : 0;
}

Occupancy diff::occupancyOf(Architecture architecture, uint32_t threads, uint32_t registers,
                            uint64_t sharedBytes) {
  struct Multiprocessor {
    uint64_t warps, blocks, sharedKibibytes;
  };
  Multiprocessor limit = architecture.sm == 80   ? Multiprocessor{64, 32, 164}
                         : architecture.sm == 86 ? Multiprocessor{48, 16, 100}
                         : architecture.sm == 87 ? Multiprocessor{48, 16, 164}
                         : architecture.sm == 89 ? Multiprocessor{48, 24, 100}
                                                 : Multiprocessor{64, 32, 228};
  if (threads < 1 || threads > 1024)
    return {};
  // Each of four partitions has 16,384 registers, and gives them to its warps 256 at a time.
  uint64_t warps = roundUp(threads, 32) / 32;
  uint64_t byRegisters = 4 * (16384 / roundUp(uint64_t{32} * std::max(registers, 1U), 256)) / warps;
  uint64_t byShared =
      limit.sharedKibibytes * 1024 / roundUp(std::max<uint64_t>(sharedBytes, 1), 128);
  uint64_t blocks = std::min({limit.blocks, limit.warps / warps, byRegisters, byShared});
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
  // Only sm_90 counts the reserved bytes in, and only in a function that uses shared memory.
  uint32_t shared = function.sharedBytes;
  if (architecture.sm >= 90 && shared >= reservedSharedBytes)
    shared -= reservedSharedBytes;
  Occupancy occupancy =
      occupancyOf(architecture, threads, function.registers,
                  uint64_t{shared} + reservedSharedBytes + launch.dynamicSharedBytes);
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
