// The two functions side by side.
#pragma once

#include "diff/Comparison.h"

namespace resass::diff {

/// An instruction of each side. One of them may be `none`.
struct Row {
  uint32_t a, b;
};

/// One row for each pair and each instruction without a partner, in A's order.
std::vector<Row> pairedRows(const Comparison &comparison);

/// Both sides in their own order. Pairs that kept theirs share a row, and what lies between them
/// is set side by side.
std::vector<Row> orderedRows(const Comparison &comparison);

inline const Change &changeOf(const Comparison &comparison, Row row) {
  return row.a != none ? comparison.changesA[row.a] : comparison.changesB[row.b];
}

} // namespace resass::diff
