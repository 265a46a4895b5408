// A block's shared memory, which knows whether two accesses are ordered.
//
// An agent is whatever does things in order: a warp, one of its queues of asynchronous operations,
// or an mbarrier. Each counts its own time. A clock tells how far its owner knows each agent to
// have come, and barriers and waits pass that knowledge on. So a missing wait shows under any
// schedule, and not only under one in which the data comes late.
//
// Bulk copies and warpgroup products go through the async proxy, and all other accesses through the
// generic one. PTX orders an access of the first kind after one of the second only if a proxy fence
// lies between them, so a clock also tells how much of its knowledge has passed such a fence. The
// other direction needs none: a fence is implied where an asynchronous operation completes.
#pragma once

#include "verify/machine/Fault.h"

#include <vector>

namespace resass::machine {

using Agent = uint16_t;

class Clock {
public:
  uint32_t operator[](Agent agent) const { return agent < times.size() ? times[agent] : 0; }
  void advance(Agent agent, uint32_t time);
  void join(const Clock &other);
  uint32_t fenced(Agent agent) const { return agent < fences.size() ? fences[agent] : 0; }
  void fence() { fences = times; }

private:
  std::vector<uint32_t> times, fences;
};

/// An access, which is over when its agent has come to `time`.
struct Stamp {
  static constexpr uint32_t never = UINT32_MAX;

  uint32_t time = 0;
  uint32_t instruction = noInstruction;
  Agent agent = 0;
  bool isAsync = false, isProxied = false;

  bool operator==(const Stamp &) const = default;
};

class SharedMemory {
public:
  /// An earlier access that may not be over. Two plain accesses don't count: kernels race on
  /// purpose.
  struct Conflict {
    Stamp earlier;
    bool earlierWrites;
    /// It is over, and only the proxy fence is missing.
    bool isOver;
  };

  /// Without asynchronous operations there are no conflicts to look for.
  void reset(uint32_t bytes, bool findsConflicts);
  uint32_t size() const { return bytes.size(); }

  bool isWritten(uint32_t offset, uint32_t count) const;
  std::optional<Conflict> noteRead(uint32_t offset, uint32_t count, const Stamp &access,
                                   const Clock &clock);
  std::optional<Conflict> noteWrite(uint32_t offset, uint32_t count, const Stamp &access,
                                    const Clock &clock);
  /// Replaces the stamp of a write whose end wasn't known when it began.
  void restamp(uint32_t offset, uint32_t count, const Stamp &access);

  std::vector<uint8_t> bytes;

private:
  struct Word {
    Stamp write;
    /// The reads since, as a list in `reads`. Neighbours share theirs.
    uint32_t reads = 0;
  };
  struct Read {
    Stamp stamp;
    uint32_t next = 0;
    /// The list that this one was made from.
    uint32_t origin = 0;
  };

  uint32_t withRead(uint32_t list, const Stamp &access);

  std::vector<uint8_t> written;
  std::vector<Word> words;
  /// The first stands for the empty list.
  std::vector<Read> reads;
};

} // namespace resass::machine
