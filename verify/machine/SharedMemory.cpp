#include "verify/machine/SharedMemory.h"

#include <algorithm>
#include <cstring>

using namespace resass::machine;

void Clock::advance(Agent agent, uint32_t time) {
  if (agent >= times.size())
    times.resize(agent + 1);
  times[agent] = std::max(times[agent], time);
}

static void joinTimes(std::vector<uint32_t> &times, const std::vector<uint32_t> &other) {
  if (other.size() > times.size())
    times.resize(other.size());
  for (size_t agent = 0; agent < other.size(); ++agent)
    times[agent] = std::max(times[agent], other[agent]);
}

void Clock::join(const Clock &other) {
  joinTimes(times, other.times);
  joinTimes(fences, other.fences);
}

void SharedMemory::reset(uint32_t size, bool findsConflicts) {
  constexpr uint8_t nanByte = 0xff;
  bytes.assign(size, nanByte);
  written.assign(size, false);
  words.assign(findsConflicts ? (size + 3) / 4 : 0, {});
  reads.assign(1, {});
}

bool SharedMemory::isWritten(uint32_t offset, uint32_t count) const {
  return !std::memchr(&written[offset], false, count);
}

/// Keeps the graver conflict.
static void checkOrder(const Stamp &earlier, bool earlierWrites, const Stamp &access,
                       const Clock &clock, std::optional<SharedMemory::Conflict> &found) {
  if ((earlier.isAsync || access.isAsync) && earlier.time > clock[earlier.agent])
    found = {earlier, earlierWrites, false};
  else if (access.isProxied && !earlier.isProxied && !found &&
           earlier.time > clock.fenced(earlier.agent))
    found = {earlier, earlierWrites, true};
}

uint32_t SharedMemory::withRead(uint32_t list, const Stamp &access) {
  if (reads[list].stamp == access)
    return list;
  if (reads.back().origin != list || reads.back().stamp != access) {
    // An agent's later read ends after its earlier one.
    bool replaces = list && reads[list].stamp.agent == access.agent;
    reads.push_back({access, replaces ? reads[list].next : list, list});
  }
  return reads.size() - 1;
}

std::optional<SharedMemory::Conflict>
SharedMemory::noteRead(uint32_t offset, uint32_t count, const Stamp &access, const Clock &clock) {
  std::optional<Conflict> found;
  if (words.empty())
    return found;
  for (uint32_t i = offset / 4; i < (offset + count + 3) / 4; ++i) {
    checkOrder(words[i].write, true, access, clock, found);
    words[i].reads = withRead(words[i].reads, access);
  }
  return found;
}

std::optional<SharedMemory::Conflict>
SharedMemory::noteWrite(uint32_t offset, uint32_t count, const Stamp &access, const Clock &clock) {
  std::fill_n(&written[offset], count, true);
  std::optional<Conflict> found;
  if (words.empty())
    return found;
  uint32_t checked = 0;
  for (uint32_t i = offset / 4; i < (offset + count + 3) / 4; ++i) {
    Word &word = words[i];
    // The lanes of one instruction may write the same bytes.
    if (word.write != access)
      checkOrder(word.write, true, access, clock, found);
    if (word.reads != checked)
      for (uint32_t list = checked = word.reads; list; list = reads[list].next)
        checkOrder(reads[list].stamp, false, access, clock, found);
    word = {access};
  }
  return found;
}

void SharedMemory::restamp(uint32_t offset, uint32_t count, const Stamp &access) {
  for (uint32_t i = offset / 4; i < (offset + count + 3) / 4; ++i)
    words[i].write = access;
}
