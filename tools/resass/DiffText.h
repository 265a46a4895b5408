// A comparison as text for a terminal.
#pragma once

#include "diff/Outcome.h"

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

/// A symbol is untrusted, and could hold a terminal's control sequences. This writes those, and
/// any of `reserved`, as `\xNN`.
std::string printable(std::string_view text, std::string_view reserved = "");

/// As in "2 changed, 30 same".
std::string describeCounts(const diff::Counts &counts);
std::string describeCounts(const diff::Tally &tally);

std::string describeOutcome(const diff::Outcome &outcome, const DiffStyle &style);
std::string describeTally(const diff::Tally &tally, const DiffStyle &style);

} // namespace resass::cli
