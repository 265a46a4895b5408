#pragma once

#include "publish/Convert.h"

namespace resass::publish {

/// Where a conversion's three files go.
class Destination {
public:
  /// Throws InputError if they can't be written, so that a conversion fails before its work.
  explicit Destination(const std::string &cubinPath);

  /// Writes all three or none.
  void write(const Conversion &conversion) const;

  bool exists() const;

  const std::string cubin, sidecar, receipt;
};

} // namespace resass::publish
