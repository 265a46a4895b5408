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

  const std::string cubin, sidecar, receipt;
};

/// The hash of a conversion's receipt, which holds those of its cubin and sidecar. Nothing if one
/// of the three is missing or damaged, or they don't belong together.
std::optional<std::string> sealOfConversion(const std::string &cubinPath);

} // namespace resass::publish
