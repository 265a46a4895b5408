// Guesses the function of the row and the key behind one element of a tile.
#pragma once

#include "passes/recovery/raise/Pattern.h"

namespace resass::recovery {

struct Specimen {
  unsigned row, key;
  /// It is compared with the element below it and the one two keys on, unless these are zero.
  unsigned down, across;
  /// If not zero, an index on which those agree may still depend on the place: on each group of
  /// this many keys, as the bound of a vector load does.
  unsigned shares;
  /// Whether to give a dividend back the low bits that didn't matter at this place.
  bool mendsDividends = false;
  /// Whether to follow sums into the remainders in them, which look even between neighbours.
  bool keepsRemainders = false;
};

/// A term over Argument::Row and Key, relative to the tile, or null. It is only a guess.
Expr guessPattern(Algebra &algebra, const Corner &corner, const Matrix &elements,
                  Specimen specimen);

} // namespace resass::recovery
