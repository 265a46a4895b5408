#include "lifter/flow/GroupProducts.h"

#include "lifter/flow/Registers.h"

#include <format>
#include <map>
#include <utility>

using namespace resass;
using namespace resass::flow;

namespace {

struct BusyRegister {
  /// 0 in the open group, 1 in the newest closed one, and so on.
  unsigned age;
  uint32_t product;
  /// Otherwise it is a factor, which others may read too.
  bool isWritten;
};
using BusyRegisters = std::map<RegisterId, BusyRegister>;

} // namespace

static void trackProducts(const isa::Instruction &instruction, BusyRegisters &busy) {
  // No wait leaves this many groups in flight.
  constexpr unsigned oldest = 9;
  if (isGroupProduct(instruction)) {
    forEachRead(*instruction.find("a"),
                [&](RegisterId id) { busy[id] = {0, instruction.address, false}; });
    forEachWritten(instruction, [&](RegisterId id) { busy[id] = {0, instruction.address, true}; });
    if (instruction.find("group")->name == "gsb0")
      for (auto &[id, each] : busy)
        each.age = std::min(each.age + 1, oldest);
  } else if (instruction.mnemonic->name == "WARPGROUP" && instruction.has("DEPBAR")) {
    int64_t newest = instruction.find("count")->value;
    std::erase_if(busy, [&](const auto &entry) { return entry.second.age > newest; });
  }
}

static std::optional<EarlyUse> findBusyUse(const isa::Instruction &instruction,
                                           const BusyRegisters &busy) {
  std::optional<EarlyUse> use;
  auto checking = [&](bool writes) {
    return [&, writes](RegisterId id) {
      if (auto found = busy.find(id);
          found != busy.end() && (writes || found->second.isWritten) && !use)
        use = {std::format("This {} R{} without waiting for a product that {} it.",
                           writes ? "overwrites" : "reads", registerOf(id).index,
                           found->second.isWritten ? "writes" : "reads"),
               instruction.address, found->second.product};
    };
  };
  // Products may pass their sums on to each other.
  if (isGroupProduct(instruction)) {
    forEachRead(*instruction.find("a"), checking(false));
    return use;
  }
  forEachRead(instruction, checking(false));
  forEachWritten(instruction, checking(true));
  return use;
}

/// Returns whether `target` changed.
static bool mergeBusy(BusyRegisters &target, const BusyRegisters &source) {
  bool changed = false;
  for (const auto &[id, each] : source) {
    auto [found, isNew] = target.try_emplace(id, each);
    changed |= isNew || each.age < found->second.age || each.isWritten > found->second.isWritten;
    found->second.age = std::min(found->second.age, each.age);
    found->second.isWritten |= each.isWritten;
  }
  return changed;
}

std::optional<EarlyUse> flow::findEarlyUse(const ControlFlow &graph,
                                           std::span<const isa::Instruction> code) {
  std::vector<BusyRegisters> atStart(graph.blocks.size());
  for (bool changed = true; std::exchange(changed, false);)
    for (size_t number = 0; number < graph.blocks.size(); ++number) {
      const Block &block = graph.blocks[number];
      BusyRegisters busy = atStart[number];
      for (const isa::Instruction &instruction :
           code.subspan(block.begin, block.end - block.begin)) {
        if (!busy.empty())
          if (std::optional<EarlyUse> use = findBusyUse(instruction, busy))
            return use;
        trackProducts(instruction, busy);
      }
      for (uint32_t successor : block.successors)
        changed |= mergeBusy(atStart[successor], busy);
    }
  return std::nullopt;
}
