// A comparison as a comment for a pull request.
#pragma once

#include "tools/resass/DiffText.h"

namespace resass::cli {

/// It stays within the 65,536 characters that GitHub allows a comment, and says what it left out.
class MarkdownReport {
public:
  MarkdownReport(const DiffStyle &style, const diff::Settings &settings);

  void add(const diff::Outcome &outcome, std::span<const std::string> breaches);
  std::string finish(const diff::Tally &tally);

private:
  DiffStyle style;
  diff::Settings settings;
  /// The table's rows by rank: breaches come first, and functions that are only rearranged last.
  std::multimap<int, std::string> rows;
  std::string listings;
  size_t unlisted = 0, breached = 0;
};

} // namespace resass::cli
