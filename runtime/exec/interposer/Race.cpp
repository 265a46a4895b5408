#include "runtime/exec/interposer/Race.h"

#include "runtime/exec/Trust.h"
#include "runtime/exec/interposer/Determinism.h"
#include "runtime/exec/interposer/Process.h"

#include <algorithm>
#include <bit>
#include <cinttypes>
#include <fcntl.h>
#include <numeric>
#include <unistd.h>

using namespace resass;
using namespace resass::exec;

void ShapeKey::addSize(uint64_t size) {
  int dropped = std::max<int>(std::bit_width(size), 4) - 4;
  hash = std::rotl((hash + (size >> dropped << dropped) + 1) * 0x9e3779b97f4a7c15, 29);
}

void ShapeKey::addText(std::string_view text) {
  for (uint8_t letter : text) {
    addSize(letter / 16);
    addSize(letter % 16);
  }
}

/// It ends with the last copy of its sink, whether or not that was called.
struct Race::Lap {
  ~Lap() {
    shielded([this] { race.finishLap(*this); });
  }

  Race &race;
  uint64_t shape;
  bool converts;
  std::optional<uint64_t> nanoseconds;
};

/// Loading, planning and other work on the GPU only ever add time, so the slowest don't count.
static uint64_t meanOfFaster(std::vector<uint64_t> laps) {
  std::ranges::sort(laps);
  laps.resize(laps.size() * 3 / 4);
  return std::reduce(laps.begin(), laps.end()) / laps.size();
}

std::optional<Race::Times> Race::Heat::standing() const {
  if (laps[0].size() < 2 || laps[1].size() < 2)
    return std::nullopt;
  return Times{meanOfFaster(laps[0]), meanOfFaster(laps[1])};
}

Race::Race(std::string path, bool favoursConversion)
    : path(std::move(path)), favoursConversion(favoursConversion) {
  if (!settings().takesEveryConversion() && access(this->path.c_str(), F_OK) == 0)
    shielded([this] { readFile(); });
}

/// A line is a shape's key and its two times. One that a full disk has cut short has no semicolon.
void Race::readFile() {
  std::string text = readTrustedFile(path);
  for (size_t start = 0, end = 0; (end = text.find('\n', start)) != text.npos; start = end + 1) {
    uint64_t shape = 0;
    Times times;
    char last = 0;
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): any numbers will do.
    if (std::sscanf(text.substr(start, end - start).c_str(),
                    "%" SCNx64 " %" SCNu64 " %" SCNu64 "%c", &shape, &times.rival,
                    &times.conversion, &last) == 4 &&
        last == ';' && !heats[shape].decision)
      decide(heats[shape], times);
  }
}

/// If that fails, as in a read-only cache, the next run races again.
static void appendTimes(const std::string &path, uint64_t shape, Race::Times times) {
  int file = open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0644);
  if (file < 0)
    return;
  dprintf(file, "%016" PRIx64 " %" PRIu64 " %" PRIu64 ";\n", shape, times.rival, times.conversion);
  close(file);
}

void Race::decide(Heat &heat, Times times) {
  heat.decision = {.converts = times.conversionWins(), .times = times};
  total.rival += times.rival;
  total.conversion += times.conversion;
}

bool Race::guess(const Heat &heat) const {
  Times known = heat.standing().value_or(total);
  return known.rival ? known.conversionWins() : favoursConversion;
}

Race::Turn Race::startLap(uint64_t shape, Heat &heat) {
  auto lacksLaps = [&](bool side) {
    return heat.laps[side].size() + heat.running[side] < heat.lapsEach;
  };
  if (!lacksLaps(false) && !lacksLaps(true))
    return {guess(heat), /*isFinal=*/false};
  // In Thue and Morse's order, both sides meet each of a model's alternating layers as often.
  bool converts = std::popcount(heat.started++) % 2 == 0;
  converts = lacksLaps(converts) ? converts : !converts;
  auto lap = std::make_shared<Lap>(*this, shape, converts);
  ++heat.running[converts];
  return {converts, /*isFinal=*/false, {}, [lap](uint64_t time) { lap->nanoseconds = time; }};
}

void Race::finishLap(const Lap &lap) {
  constexpr unsigned lapsWhenClose = 16;
  constexpr double clearLead = 1.15;
  std::lock_guard lock(mutex);
  Heat &heat = heats[lap.shape];
  --heat.running[lap.converts];
  if (lap.nanoseconds)
    heat.laps[lap.converts].push_back(*lap.nanoseconds);
  if (heat.decision || std::min(heat.laps[0].size(), heat.laps[1].size()) < heat.lapsEach)
    return;
  Times times = heat.standing().value();
  auto [less, more] = std::minmax(times.rival, times.conversion);
  if (more < clearLead * less && std::exchange(heat.lapsEach, lapsWhenClose) < lapsWhenClose)
    return;
  decide(heat, times);
  appendTimes(path, lap.shape, times);
}

Race::Turn Race::next(ShapeKey shape, bool canBeTimed) {
  if (settings().takesEveryConversion())
    return {};
  std::unique_lock lock(mutex);
  Heat &heat = heats[shape.hash];
  if (heat.decision)
    return *heat.decision;
  // Laps end under the Timer's lock, and take this one.
  lock.unlock();
  bool mustHold = !settings().compares || programWantsDeterminism();
  Timer::poll();
  lock.lock();
  if (!heat.decision && mustHold)
    heat.decision = {.converts = guess(heat)};
  if (heat.decision)
    return *heat.decision;
  return canBeTimed ? startLap(shape.hash, heat) : Turn{guess(heat), /*isFinal=*/false};
}
