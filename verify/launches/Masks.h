// Chooses what only the code on single scores reads: a mask's bounds and value, and tables.
#pragma once

#include "verify/exact/Interpreter.h"
#include "verify/launches/Search.h"

namespace resass::launches {

struct Masking {
  /// With `Any`, it is enough that the later rows see some key.
  enum class Goal : uint8_t { Any, ShowAll, HideFirst, HideLast };

  Goal goal = Goal::Any;
  /// For a mask whose value comes from a parameter or from memory.
  float value = 0;
  /// How many keys to hide. Without it, half.
  std::optional<int64_t> count;
};

/// Changes only parameters on which neither a view nor the window depends, and makes the tables.
/// Returns how many keys it hid, or nothing if it found no valid launch.
std::optional<int64_t> chooseMasks(const Roles &roles, Search &search, const Footprint &footprint,
                                   Draft &draft, const Masking &masking, uint64_t seed);

/// Runs the drafted launch with tensors of zeros, so that a score is its bias.
exact::Interpreter interpreterFor(const Roles &roles, const Draft &draft);

/// The first and the end of the keys that no mask hides, in a row of that launch.
std::pair<int64_t, int64_t> visibleKeys(const exact::Row &row);

} // namespace resass::launches
