// The structural comparison of two functions. See docs/reference/diff.md.
#pragma once

#include "diff/Interface.h"

#include <array>

namespace resass::diff {

inline constexpr const char *disclaimer = "A structural comparison is no proof of equivalence.";

/// The ways in which an instruction can differ from its partner.
enum Difference : uint16_t {
  // These can be hidden.
  Renamed = 1 << 0,
  Moved = 1 << 1,
  Reordered = 1 << 2,
  Scheduling = 1 << 3,
  Respelled = 1 << 4,
  // These are real changes.
  Removed = 1 << 5,
  Added = 1 << 6,
  Opcode = 1 << 7,
  Modifier = 1 << 8,
  Immediate = 1 << 9,
  OperandForm = 1 << 10,
  Dependency = 1 << 11,
  Data = 1 << 12,
  Target = 1 << 13,
  Order = 1 << 14,
  Wait = 1 << 15,
};
inline constexpr uint16_t cosmeticDifferences = Removed - 1;
inline constexpr uint16_t realDifferences = static_cast<uint16_t>(~cosmeticDifferences);
/// By bit.
inline constexpr std::array differenceNames = {
    "renamed",  "moved",     "reordered", "scheduling", "respelled", "removed", "added", "opcode",
    "modifier", "immediate", "operand",   "dependency", "data",      "target",  "order", "wait"};

struct Change {
  void add(Difference difference, unsigned port) {
    differences |= difference;
    (difference & realDifferences ? realPorts : cosmeticPorts) |= 1U << port;
  }

  uint16_t differences = 0;
  /// Which operands differ: a bit for each `OperandSpan::port`.
  uint32_t realPorts = 0, cosmeticPorts = 0;
};

enum class Verdict : uint8_t {
  Identical,
  /// It differs only in ways that can be hidden.
  Rearranged,
  Changed,
};

/// Of instructions. One that has a real change counts only there.
struct Counts {
  void add(uint16_t differences);
  uint32_t real() const { return changed + removed + added; }

  uint32_t same = 0, changed = 0, removed = 0, added = 0;
  /// By the bit of the class. An instruction can be in several.
  std::array<uint32_t, 5> cosmetic{};
};

/// One way to pair the code, and what differs under it.
struct Alignment {
  Counts count() const;

  Pairing blocks, instructions, values;
  /// For each instruction. Partners have the same.
  std::vector<Change> changesA, changesB;
};

/// It refers to both programs.
struct Comparison : Alignment {
  Comparison(const Program &a, const Program &b);

  const Program &a, &b;
  Pairing loops;
  /// The parameters lie differently, which their total size may not show.
  bool parametersDiffer = false;
  /// What else than instructions makes the verdict `Changed`.
  std::vector<Reason> reasons;
  Counts counts;
  Verdict verdict = Verdict::Identical;
};

} // namespace resass::diff
