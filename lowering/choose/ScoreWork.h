// What a score function adds to the plain scores on which the schedules were tuned.
#pragma once

#include "dialects/tile/Tile.h"
#include "lowering/choose/Tuning.h"

namespace resass::lowering {

class ScoreWork {
public:
  explicit ScoreWork(tile::KernelOp source);

  /// Whether the program's time goes to single scores, and so the `largest` entry was replaced.
  bool preferEager(Candidate &largest, int64_t headSize) const;

  /// It makes a float of something that counts keys.
  bool convertsKeys = false;
  /// What most steps compute for each score from its row and key alone.
  size_t opsOnPlaces = 0;

private:
  /// It makes one of the key's own number, and meets the greatest first.
  bool fallsWithStep = false;
  /// It needs the special-function unit.
  bool isSpecial = false;
};

} // namespace resass::lowering
