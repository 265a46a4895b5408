// Which block makes which item of work, and when. An item is a tile.
//
// A plane is one point of the grid's axes besides rows and columns. Its tiles read the same keys,
// so they run at the same time, and meet in the L2 cache.
#pragma once

#include "passes/schedule/Integer.h"

namespace resass::schedule {

struct WorkItem {
  Integer plane, tile;
};

struct WorkSizes {
  Integer planes, tiles, rows;
};

/// `n / d` for 0 <= n < 2^31 and d > 0. The host divides once, and the device only multiplies.
Integer divideByLaunchValue(Integer n, Integer d);

WorkItem orderByPlane(Integer item, const WorkSizes &sizes);

struct TilePlace {
  Integer down, across;
};

/// Orders a plane's tiles in bands of `height` rows of tiles, each column by column. Those that run
/// together then make a square, which reads least.
TilePlace orderInBands(Integer tile, Integer tilesDown, Integer tilesAcross, int64_t height);

/// Orders the items by length within sections of planes that fit the cache.
WorkItem orderByLength(Integer item, const WorkSizes &sizes, Integer blocks, int64_t bytesPerKey,
                       bool lastLongest);

/// The items are dealt in rounds, one to each of the `seats`: the blocks that can run at a time. A
/// wave is a block for each seat, and makes a run of rounds. The GPU starts a later wave's blocks
/// wherever one ends, which evens out the work with no counter in memory.
class Share {
public:
  /// There are no more `seats` than `items`, and no more `waves` than rounds.
  Share(Integer block, Integer items, Integer seats, Integer waves);

  /// It may be past the last item. With `uneven`, the items of a round are sorted by length.
  Integer itemOf(Integer round, bool uneven) const;

  Integer firstRound, endRound;

private:
  Integer seats, seat;
};

} // namespace resass::schedule
