// The outcome for one pair of functions, and the JSON report over many. See docs/reference/diff.md.
#pragma once

#include "diff/Comparison.h"
#include "diff/JsonWriter.h"
#include "diff/PairFunctions.h"

namespace resass::diff {

inline constexpr unsigned reportVersion = 1;

struct Outcome {
  enum class Kind : uint8_t { Identical, Rearranged, Changed, Removed, Added, Declined };
  static constexpr std::array kindNames = {"identical", "rearranged", "changed",
                                           "removed",   "added",      "declined"};

  /// Compares the pair. What resass can't decode is recorded, not thrown. With `skipsCopies`, a
  /// function whose whole image is the same on both sides is identical without being decoded.
  Outcome(FunctionPair pair, const Launch &launchA, const Launch &launchB,
          bool skipsCopies = false);
  Outcome(const Outcome &) = delete;

  const char *name() const { return kindNames[static_cast<size_t>(kind)]; }

  FunctionPair pair;
  Kind kind = Kind::Declined;
  std::optional<Program> a, b;
  std::optional<Comparison> comparison;
  std::optional<Decline> decline;
};

/// How many functions had each outcome.
struct Tally {
  uint32_t operator[](Outcome::Kind kind) const { return counts[static_cast<size_t>(kind)]; }
  void add(const Outcome &outcome) { ++counts[static_cast<size_t>(outcome.kind)]; }
  /// Changed if a function was changed, removed or added. Otherwise the gravest that occurred.
  Outcome::Kind overall() const;

  std::array<uint32_t, Outcome::kindNames.size()> counts{};
};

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
