// The comparison of two functions of PTX, line by line.
#pragma once

#include "diff/PtxListing.h"
#include "diff/Rows.h"

namespace resass::diff {

struct PtxComparison {
  struct Line {
    /// Places in the listings.
    Row row;
    /// `Removed`, `Added`, or `Dependency` for other names than the pairs before imply. If the
    /// functions still do the same, `Respelled` stands for each of these.
    uint16_t differences = 0;
  };

  PtxComparison(PtxListing first, PtxListing second);

  PtxListing a, b;
  /// Each line of both, in order.
  std::vector<Line> lines;
  Counts counts;
  Verdict verdict = Verdict::Identical;
};

} // namespace resass::diff
