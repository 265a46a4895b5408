// Finds out, for each shape, whether a conversion is faster than what it would replace. The two
// take turns on the program's own launches, so nothing runs twice and nothing waits. The times are
// kept in a file, and later runs start with them.
#pragma once

#include "runtime/exec/interposer/Timer.h"

#include <unordered_map>

namespace resass::exec {

/// Sizes that are within an eighth of each other count as one, as a growing cache's do.
struct ShapeKey {
  void addSize(uint64_t size);
  void addText(std::string_view text);

  /// It is stored, so it must be the same in every process.
  uint64_t hash = 0;
};

class Race {
public:
  /// Of one launch, in nanoseconds.
  struct Times {
    bool conversionWins() const { return conversion * 1.02 < rival; }

    uint64_t rival = 0, conversion = 0;
  };

  struct Turn {
    bool converts = true;
    /// Whether this process will give the shape the same turn from now on.
    bool isFinal = true;
    /// Zeros until the race is decided.
    Times times;
    /// Set if the launch is to be timed.
    Timer::Sink sink;
  };

  /// `favoursConversion` decides where no shape has been timed. It must outlast the Timer.
  Race(std::string path, bool favoursConversion);

  Turn next(ShapeKey shape, bool canBeTimed);

private:
  struct Lap;
  struct Heat {
    /// Nothing unless each side has two laps.
    std::optional<Times> standing() const;

    /// These two have the rival's first.
    std::array<std::vector<uint64_t>, 2> laps;
    std::array<unsigned, 2> running{};
    unsigned started = 0, lapsEach = 4;
    std::optional<Turn> decision;
  };

  void readFile();
  bool guess(const Heat &heat) const;
  Turn startLap(uint64_t shape, Heat &heat);
  void finishLap(const Lap &lap);
  void decide(Heat &heat, Times times);

  const std::string path;
  const bool favoursConversion;
  std::mutex mutex;
  std::unordered_map<uint64_t, Heat> heats;
  /// Over all shapes that are decided.
  Times total;
};

} // namespace resass::exec
