// Runs one trial on the current GPU.
#pragma once

#include "tools/resass-replay/Trial.h"

namespace resass::replay {

/// Microseconds a launch, or zero for what wasn't timed.
struct Times {
  double original, second;
};

struct ReplayOptions {
  bool time = false;
  unsigned rounds = 8;
  /// If not empty, a folder for the cases with the original's outputs as their expected contents.
  std::string saveFolder;
};

/// Prints a line with the verdict, and returns whether the trial passed. Only one that passes is
/// timed: a wrong kernel's speed means nothing.
bool replayTrial(const Trial &trial, const ReplayOptions &options, Times &times);

} // namespace resass::replay
