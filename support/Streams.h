// What every program does so that no failure to write goes unnoticed or ends in a crash.
#pragma once

#include "support/Error.h"

#include <csignal>
#include <cstdio>
#include <fcntl.h>
#include <unistd.h>

namespace resass {

/// Call it first. The programs that this one starts see neither change.
inline void guardStreams() {
  // The next file to be opened would take a closed stream's place, and get its text.
  for (int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    if (fcntl(stream, F_GETFD) < 0)
      open("/dev/null", (stream == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
  // Past the limit on a file's size, a write then fails as it does on a full disk.
  if (std::signal(SIGXFSZ, [](int) {}) == SIG_IGN)
    std::signal(SIGXFSZ, SIG_IGN);
}

/// Throws InputError if anything that was printed to `stdout` or `std::cout` is lost.
inline void finishStandardOutput() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout))
    throw InputError("can't write to standard output");
}

} // namespace resass
