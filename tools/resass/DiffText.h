// A comparison as text for a terminal.
#pragma once

#include "diff/Report.h"

namespace resass::cli {

struct DiffStyle {
  bool isColoured = false;
  /// The classes that count as no difference.
  uint16_t hidden = diff::cosmeticDifferences;
  /// Lines around each difference.
  unsigned context = 2;
  /// Only what is counted, and no instructions.
  bool isBrief = false;
};

std::string describeOutcome(const diff::Outcome &outcome, const DiffStyle &style);
std::string describeTally(const diff::Tally &tally, const DiffStyle &style);

} // namespace resass::cli
