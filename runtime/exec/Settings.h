// What resass-exec asks of the interposer. It travels in the environment, and so reaches every
// process that the program starts.
#pragma once

#include <string>

namespace resass::exec {

struct Settings {
  static Settings fromEnvironment();
  /// Replaces those of an enclosing resass-exec.
  void putInEnvironment() const;

  bool replaces() const { return converts || !useFolder.empty(); }
  /// Even where it is slower.
  bool takesEveryConversion() const { return require || checks; }

  /// Absolute paths. At most one of the first two is set, and neither with `converts`.
  std::string recordFolder, useFolder, ledgerPath;
  /// For `converts` and `ports`: this build's folder in the cache, and the program `resass`.
  std::string cacheFolder, converter;
  bool converts = false, ports = false, require = false, readsClosed = false;
  /// Whether a new shape is timed with its conversion and without.
  bool compares = false;
  /// How many launches of each shape run both kernels.
  unsigned checks = 0;
};

} // namespace resass::exec
