// The JSON report over many pairs of functions. See docs/reference/diff.md.
#pragma once

#include "diff/JsonWriter.h"
#include "diff/Outcome.h"

namespace resass::diff {

inline constexpr unsigned reportVersion = 1;

/// Each call returns the next part of the document, so a large one is never held whole.
class JsonReport {
public:
  /// Instructions that differ only in the `hidden` classes are counted but not listed.
  explicit JsonReport(uint16_t hidden = 0);

  std::string add(const Outcome &outcome);
  std::string finish(const Tally &tally);

private:
  uint16_t hidden;
  JsonWriter json{4};
};

/// Writes the `counts` of the report.
void writeCounts(JsonWriter &json, const Counts &counts);

} // namespace resass::diff
