// What makes `resass diff` fail: the conditions of `--fail-on`.
#pragma once

#include "diff/Outcome.h"

namespace resass::cli {

/// An amount that a condition can watch.
struct Gauge {
  const char *name, *unit;
  /// The keys of the resources whose sum it is.
  std::array<std::string_view, 2> keys;
  bool isMoreWorse;

  int64_t read(std::span<const diff::Resource> resources) const;
};
inline constexpr std::array gauges{Gauge{"registers", "", {"registers"}, true},
                                   Gauge{"spills", "", {"local_stores", "local_loads"}, true},
                                   Gauge{"occupancy", "%", {"occupancy_percent"}, false}};

class DiffLimits {
public:
  /// Takes conditions with commas between them, as in `changes,registers=8`. Throws InputError.
  explicit DiffLimits(std::string_view conditions);

  /// Such as "registers 32 -> 40", for each gauge that got worse by more than is allowed.
  std::vector<std::string> breaches(const diff::Outcome &outcome) const;

  bool failsOnChanges = false;

private:
  /// By how much each gauge may get worse, if it is watched.
  std::array<std::optional<uint32_t>, gauges.size()> allowances;
};

} // namespace resass::cli
