// What a function takes of a multiprocessor.
#pragma once

#include "lifter/container/Cubin.h"
#include "lifter/isa/Instruction.h"

namespace resass::diff {

/// What a launch decides and a cubin may not record.
struct Launch {
  std::optional<unsigned> threads;
  unsigned dynamicSharedBytes = 0;

  bool operator==(const Launch &) const = default;
};

struct Resource {
  /// As in the JSON report.
  const char *key;
  const char *label;
  uint32_t amount;
  /// Whether callers depend on it, so that a difference is a real change.
  bool isInterface = false;
};

struct Occupancy {
  uint32_t blocks = 0, warps = 0, percent = 0;
};

/// How many blocks one multiprocessor holds. `sharedBytes` includes what the system reserves.
Occupancy occupancyOf(Architecture architecture, uint32_t threads, uint32_t registers,
                      uint64_t sharedBytes);

/// The same keys in the same order for every function.
std::vector<Resource> measureResources(Architecture architecture, const Function &function,
                                       std::span<const isa::Instruction> code,
                                       const Launch &launch);

} // namespace resass::diff
