#pragma once

#include <chrono>
#include <optional>

namespace resass::cli {

/// A terminal gets one line that is redrawn, and a log a line for each twentieth of the work.
class ProgressBar {
public:
  /// `units` is what is counted, as in "kernels".
  explicit ProgressBar(const char *units) : units(units) {}

  /// What is done at the first call was done by an earlier run.
  void update(size_t done, size_t total);

private:
  const char *units;
  std::chrono::steady_clock::time_point begin = std::chrono::steady_clock::now();
  std::optional<size_t> kept, shown;
};

} // namespace resass::cli
