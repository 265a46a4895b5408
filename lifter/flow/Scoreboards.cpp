#include "lifter/flow/Scoreboards.h"

#include <algorithm>
#include <set>

using namespace resass;
using namespace resass::flow;

std::string_view flow::unitOf(const isa::Mnemonic &mnemonic) {
  std::string_view name = mnemonic.name;
  for (std::string_view shared : {"LDSM", "SHFL", "ATOMS", "MOVM"})
    if (name == shared)
      return "LDS";
  for (std::string_view special : {"F2F", "F2I", "I2F", "FRND", "FCHK", "FLO", "POPC", "BREV"})
    if (name == special)
      return "MUFU";
  return mnemonic.family == "texture" ? "TEX" : name;
}

namespace {

/// A result that may still be on its way.
struct Pending {
  RegisterId id;
  /// Waiting for any one of these scoreboards proves that it has arrived.
  uint8_t scoreboards;
  std::string_view unit;
  const isa::Instruction *producer;
};

class PendingResults {
public:
  /// Steps over `instruction`, and returns a result that it reads too early.
  std::optional<Pending> step(const isa::Instruction &instruction) {
    wait(instruction.control.waitMask);
    std::optional<Pending> early;
    forEachRead(instruction, [&](RegisterId id) {
      if (!ids[id])
        return;
      for (const Pending &result : results)
        if (result.id == id && !excludes(*result.producer, instruction))
          early = result;
    });
    wait(waitedByOperands(instruction));
    issue(instruction);
    return early;
  }

  /// Adds what is pending along another path. Returns whether that is news.
  bool merge(const PendingResults &other) {
    bool changed = false;
    for (const Pending &result : other.results) {
      auto known = !ids[result.id] ? results.end() : std::ranges::find_if(results, [&](auto &it) {
        return it.id == result.id && it.scoreboards == result.scoreboards;
      });
      if (known == results.end()) {
        results.push_back(result);
        ids.set(result.id);
        changed = true;
      }
    }
    return changed;
  }

private:
  /// Whether the guards of the two can't both hold.
  static bool excludes(const isa::Instruction &a, const isa::Instruction &b) {
    return a.guard == b.guard && a.guardInverted != b.guardInverted;
  }

  /// Tensor cores, FP64 and R2UR have a fixed latency on some chips, so for them only a scoreboard
  /// that is there counts. A warpgroup's products are waited for by other means.
  static bool needsScoreboard(const isa::Mnemonic &mnemonic) {
    std::string_view name = mnemonic.name;
    return mnemonic.hasVariableLatency && !name.ends_with("MMA") && !name.starts_with('D') &&
           name != "R2UR";
  }

  /// DEPBAR lets a number of operations stay in flight. Which ones is not tracked.
  static uint8_t waitedByOperands(const isa::Instruction &instruction) {
    if (instruction.mnemonic->flow == isa::Flow::Call)
      return UINT8_MAX;
    if (instruction.mnemonic->name != "DEPBAR")
      return 0;
    uint8_t mask = 0;
    if (const isa::Operand *board = instruction.find("scoreboard"); board && !board->name.empty())
      mask |= 1 << ((board->name.back() - '0') & 7);
    if (const isa::Operand *others = instruction.find("others"))
      mask |= others->value;
    return mask;
  }

  template <typename Predicate>
  void retire(const Predicate &predicate) {
    if (!std::erase_if(results, predicate))
      return;
    ids.reset();
    for (const Pending &result : results)
      ids.set(result.id);
  }

  void wait(uint8_t mask) {
    if (mask)
      retire([&](const Pending &it) { return mask == UINT8_MAX || it.scoreboards & mask; });
  }

  void issue(const isa::Instruction &instruction) {
    if (instruction.guard.isZero() && instruction.guardInverted)
      return;
    if (!instruction.isGuarded())
      forEachWritten(instruction, [&](RegisterId id) {
        if (ids[id])
          retire([&](const Pending &result) { return result.id == id; });
      });
    auto maskOf = [](uint8_t board) { return board == isa::Control::noBarrier ? 0 : 1 << board; };
    uint8_t scoreboard = maskOf(instruction.control.writeBarrier);
    if (!scoreboard && !needsScoreboard(*instruction.mnemonic))
      return;
    std::string_view unit = unitOf(*instruction.mnemonic);
    for (Pending &result : results)
      if (result.unit == unit)
        result.scoreboards |= scoreboard;
    forEachWritten(instruction, [&](RegisterId id) {
      isa::RegisterFile file = registerOf(id).file;
      if (file == isa::RegisterFile::B && !scoreboard)
        return;
      // An atomic's predicate is known as soon as its address has been read.
      bool isEarly = file == isa::RegisterFile::P && instruction.mnemonic->writes;
      uint8_t scoreboards = scoreboard | (isEarly ? maskOf(instruction.control.readBarrier) : 0);
      results.push_back({id, scoreboards, unit, &instruction});
      ids.set(id);
    });
    // Only guarded writes that are never read can pile up like this.
    if (results.size() > 4 * size_t{registerCount})
      wait(UINT8_MAX);
  }

  std::vector<Pending> results;
  RegisterSet ids;
};

} // namespace

std::vector<Hazard> flow::findHazards(const std::vector<ScheduledBlock> &blocks) {
  std::vector<PendingResults> atStart(blocks.size());
  std::vector<std::vector<Hazard>> found(blocks.size());
  std::set<uint32_t> stale;
  for (uint32_t block = 0; block < blocks.size(); ++block)
    stale.insert(stale.end(), block);
  // Sweeps in address order, so that a loop costs one more pass however many blocks it has.
  for (uint32_t cursor = 0; !stale.empty(); ++cursor) {
    auto next = stale.lower_bound(cursor);
    cursor = stale.extract(next == stale.end() ? stale.begin() : next).value();
    PendingResults pending = atStart[cursor];
    found[cursor].clear();
    const ScheduledBlock &block = blocks[cursor];
    for (uint32_t i = 0; i < block.instructions.size(); ++i)
      if (std::optional<Pending> early = pending.step(*block.instructions[i]))
        found[cursor].push_back({cursor, i, early->id, early->producer});
    for (uint32_t successor : block.successors)
      if (atStart[successor].merge(pending))
        stale.insert(successor);
  }
  std::vector<Hazard> hazards;
  for (const std::vector<Hazard> &inBlock : found)
    hazards.insert(hazards.end(), inBlock.begin(), inBlock.end());
  return hazards;
}
