// The outcome for one pair of functions, and the count over many.
#pragma once

#include "diff/Comparison.h"
#include "diff/PairFunctions.h"
#include "diff/PtxComparison.h"

namespace resass::diff {

struct FunctionPair {
  /// One of them is empty if the other has no partner.
  Code a, b;
  Basis basis = Basis::None;
};

FunctionPair loadPair(Build &a, Build &b, EntryPair pair);

struct Settings {
  Launch launchA, launchB;
  /// A function whose whole image is the same on both sides is identical without being decoded.
  bool skipsCopies = false;
  /// Two architectures in one pair are what the user asked for, and so no change.
  bool areArchitecturesChosen = false;
};

/// What `resass diff` uses for these functions, without options for the launch. Call it before
/// `pairer.byCode`.
Settings settingsFor(const FunctionPairer &pairer, const Choice &choice = {});

struct Outcome {
  enum class Kind : uint8_t { Identical, Rearranged, Changed, Removed, Added, Declined };
  static constexpr std::array kindNames = {"identical", "rearranged", "changed",
                                           "removed",   "added",      "declined"};

  /// Compares the pair. What resass can't decode is recorded, not thrown.
  Outcome(FunctionPair given, const Settings &settings);
  Outcome(const Outcome &) = delete;

  const char *name() const { return kindNames[static_cast<size_t>(kind)]; }
  /// Null unless instructions or lines were compared.
  const Counts *counts() const;

  FunctionPair pair;
  Kind kind = Kind::Declined;
  /// What else than instructions makes it `Changed`.
  std::vector<Reason> reasons;
  std::optional<Program> a, b;
  std::optional<Comparison> comparison;
  std::optional<PtxComparison> ptx;
  std::optional<Decline> decline;

private:
  Kind compare(const Settings &settings);
};

/// The resources of a function on its own. PTX has none, nor has code that can't be decoded.
std::vector<Resource> resourcesOf(const Code &code, const Launch &launch = {});

/// How many functions had each outcome.
struct Tally {
  uint32_t operator[](Outcome::Kind kind) const { return counts[static_cast<size_t>(kind)]; }
  void add(const Outcome &outcome) { ++counts[static_cast<size_t>(outcome.kind)]; }
  /// Changed if a function was changed, removed or added. Otherwise the gravest that occurred.
  Outcome::Kind overall() const;

  std::array<uint32_t, Outcome::kindNames.size()> counts{};
};

} // namespace resass::diff
