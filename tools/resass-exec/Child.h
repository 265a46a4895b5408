// Runs the program so that resass-exec is as good as absent from between it and its caller.
#pragma once

#include <functional>

namespace resass::exec {

struct Ending {
  /// As `wait` gives it.
  int status = 0;
  /// Whether a signal has asked the run to stop.
  bool isInterrupted = false;
};

/// Runs `command`, passes signals on, and calls `meanwhile` several times a second. Throws
/// InputError if it can't be started.
Ending runChild(char **command, const std::function<void()> &meanwhile);

/// After `runChild`, waits a moment. Returns false if a signal has asked the run to stop.
bool pauseUninterrupted();

/// Dies of the signal that the child died of, or else returns its exit code.
int endLike(int status);

} // namespace resass::exec
