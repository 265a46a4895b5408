// What resass-exec asks of the interposer. It travels in the environment, and so reaches every
// process that the program starts.
#pragma once

#include <string>

namespace resass::exec {

struct Settings {
  static Settings fromEnvironment();
  /// Replaces those of an enclosing resass-exec.
  void putInEnvironment() const;

  /// Absolute paths. At most one of the first two is set.
  std::string recordFolder, useFolder, ledgerPath;
  bool require = false;
  /// How many launches of each shape run both kernels.
  unsigned checks = 0;
  /// Both or neither: the cache of ported modules, and the program `resass` that fills it.
  std::string portFolder, porter;
};

} // namespace resass::exec
