// What the programs for GPU hosts have in common.
#pragma once

#include <CLI/CLI.hpp>

namespace resass::gpu {

inline constexpr int exitFailed = 1, exitBadInput = 2, exitSkipped = 77;

/// Parses the arguments and returns the exit code of `action`, or that for bad input.
inline int runCommandLine(CLI::App &app, int argc, char **argv,
                          const std::function<int()> &action) {
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError &error) {
    return app.exit(error) == 0 ? 0 : exitBadInput;
  }
  return action();
}

} // namespace resass::gpu
