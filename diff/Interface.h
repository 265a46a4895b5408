// What callers depend on besides a function's instructions.
#pragma once

#include "diff/Program.h"

namespace resass::diff {

/// A real change that no instruction shows.
struct Reason {
  /// As in the JSON report.
  std::string key;
  /// Such as "static shared bytes: 512 -> 1024".
  std::string text;
};

/// As in "label: before -> after".
Reason reasonOf(std::string key, const std::string &label, const std::string &before,
                const std::string &after);

std::vector<Reason> compareInterfaces(const Program &a, const Program &b);

/// Equal for functions with the same bytes, the same interface and the same data. Code that can't
/// be decoded is taken to read all of its constant banks.
Hash digestOf(const ImageData &image, const Function &function);

} // namespace resass::diff
