// What a set of launches took of the GPU.
#pragma once

#include "runtime/exec/Ledger.h"

#include <set>

namespace resass::exec {

using Launches = std::map<Label, Counts>;

struct Usage {
  void add(const Label &label, const Counts &counts);
  void add(const Usage &other);
  /// Whether these are worth converting: at least a hundredth of the run's time, and 10 ms. What
  /// went into a graph may have taken any time, and so may the calls that a route has for it.
  bool tookTimeOf(const Usage &all) const;

  uint64_t launches = 0, nodes = 0;
  double seconds = 0;
  std::set<std::string> symbols;
  bool isWanted = false;
};

std::map<std::string, std::string> namesForReport(const std::set<std::string> &symbols);
std::string counted(uint64_t count, const char *one, const char *many);

} // namespace resass::exec
