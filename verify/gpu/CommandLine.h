// What the programs for GPU hosts have in common.
#pragma once

#include "support/Streams.h"

#include <CLI/CLI.hpp>

namespace resass::gpu {

inline constexpr int exitFailed = 1, exitBadInput = 2, exitSkipped = 77;

/// Parses the arguments and returns the exit code of `action`, or that for bad input.
inline int runCommandLine(CLI::App &app, int argc, char **argv,
                          const std::function<int()> &action) {
  guardStreams();
  std::optional<int> code;
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError &error) {
    code = app.exit(error) == 0 ? 0 : exitBadInput;
  }
  if (!code)
    code = action();
  finishStandardOutput();
  return *code;
}

} // namespace resass::gpu
