// Queries, keys and values that strain an online softmax.
#pragma once

#include "verify/launches/MadeCase.h"

namespace resass::launches {

struct Pattern {
  enum class Kind : uint8_t {
    /// Queries and keys are normal numbers times `size`.
    Scaled,
    /// Half of the keys have a product near -4e9.
    Buried,
    /// One key's weight is e^`size` times the others', and it and its half have no value.
    Sink,
    /// The scores rise towards one end, by up to about `size`, and less steeply in some rows.
    Slope
  };

  Kind kind = Kind::Scaled;
  double size = 1;
  /// Which end of the keys is buried, dominant or highest.
  bool isLast = false;
  /// How many keys to bury. Without it, half.
  std::optional<int64_t> count;
};

/// Rewrites the normal numbers of a case that hasn't been fitted. `draft` is the case's.
void applyPattern(const Roles &roles, const Draft &draft, const Pattern &pattern, MadeCase &made);

} // namespace resass::launches
