// The command line of resass-exec.
#pragma once

#include "runtime/exec/Settings.h"

#include <cstdint>
#include <optional>

namespace resass::exec {

struct Request {
  enum class Action : uint8_t { Run, ShowCache, ClearCache };

  /// Nothing after --help or --version. Throws InputError.
  static std::optional<Request> parse(int argc, char **argv);

  Action action = Action::Run;
  Settings settings;
  /// As they were typed: that of --record or --use, and the cache's, which is empty for the
  /// default.
  std::string folder, cache;
  /// Whether `--require` also asks for all attention that took time.
  bool requiresAttention = false;
  bool isStrict = false, waits = true, routes = true;
  char **command = nullptr;
};

} // namespace resass::exec
