// What a score function adds to the plain scores on which the schedules were tuned.
#pragma once

#include "dialects/tile/Tile.h"
#include "lowering/Entries.h"

namespace resass::lowering {

class ScoreWork {
public:
  explicit ScoreWork(tile::KernelOp kernel);

  /// Puts schedules for programs whose time goes to single scores ahead of the `largest` entry's.
  void preferEager(Candidates &largest, int64_t headSize) const;
  void adapt(schedule::Schedule &schedule, bool strict) const;

private:
  /// It makes a float of something that counts keys; of the key's own number.
  bool convertsKeys = false, risesWithKey = false;
  /// It needs the special-function unit.
  bool isSpecial = false;
};

} // namespace resass::lowering
