#include "passes/schedule/WorkOrder.h"

using namespace mlir;
using namespace resass;
using namespace resass::schedule;

/// What the planes that run together may read: about half of the L2 cache.
static constexpr int64_t cacheShareBytes = 24 << 20;

Integer schedule::divideByLaunchValue(Integer n, Integer d) {
  Integer divisor = d.zeroExtend();
  Integer reciprocal = divisor.like(INT64_MAX) / divisor + 1;
  Integer wide = n.zeroExtend();
  Integer low = (wide * reciprocal.truncate().zeroExtend()) >> 32;
  Integer high = wide * (reciprocal >> 32).truncate().zeroExtend();
  return ((high + low) >> 31).truncate();
}

WorkItem schedule::orderByPlane(Integer item, const WorkSizes &sizes) {
  Integer plane = divideByLaunchValue(item, sizes.tiles);
  return {plane, item - plane * sizes.tiles};
}

TilePlace schedule::orderInBands(Integer tile, Integer tilesDown, Integer tilesAcross,
                                 int64_t height) {
  Integer bandTiles = tilesAcross * height, wholeBands = tilesDown / height;
  Integer band = divideByLaunchValue(tile, bandTiles), rest = tile - band * bandTiles;
  Integer isWhole = band < wholeBands, lastHeight = (tilesDown % height).max(1);
  Integer across = isWhole.select(rest / height, divideByLaunchValue(rest, lastHeight));
  return {band * height + rest - across * isWhole.select(tile.like(height), lastHeight), across};
}

/// Sections fall and rise in turn, so that neighbouring items are always alike, and the last
/// section falls.
WorkItem schedule::orderByLength(Integer item, const WorkSizes &sizes, Integer blocks,
                                 int64_t bytesPerKey, bool lastLongest) {
  // The number of keys may be known only on the device; the number of rows stands in for it.
  Integer fitting = item.like(cacheShareBytes / bytesPerKey) / sizes.rows;
  Integer sections = sizes.planes.ceilDiv(fitting.max(1));
  // In a section of two rounds each block gets a long item and a short one. Sections that fell and
  // rose in step with the rounds would give one block all the long items.
  Integer rounds = sizes.planes * sizes.tiles / blocks;
  sections = sections.min((rounds + 1) >> 1);
  Integer planes = sizes.planes.ceilDiv(sections);
  Integer lastSection = sizes.planes.ceilDiv(planes) - 1;
  Integer lastPlanes = sizes.planes - lastSection * planes;

  Integer sectionItems = planes * sizes.tiles;
  Integer section = divideByLaunchValue(item, sectionItems);
  Integer rest = item - section * sectionItems;
  Integer isLast = section.equals(lastSection);
  Integer rankInLast = divideByLaunchValue(rest, lastPlanes);
  Integer rank = isLast.select(rankInLast, divideByLaunchValue(rest, planes));
  Integer firstPlane = section * planes;
  Integer plane = firstPlane + (rest - rank * isLast.select(lastPlanes, planes));
  Integer reversed = ((section ^ lastSection) & 1).equals(lastLongest ? 0 : 1);
  return {plane, reversed.select(sizes.tiles - 1 - rank, rank)};
}

Share::Share(Integer block, Integer items, Integer seats, Integer waves)
    : firstRound(block), endRound(block), seats(seats), seat(block) {
  // The first wave has two parts of the rounds, and the others one. Nothing is gained by a short
  // first wave, and each start costs time.
  constexpr int64_t fractionBits = 8;
  Integer rounds = items.ceilDiv(seats).zeroExtend();
  Integer part = (rounds << fractionBits).ceilDiv((waves + 1).zeroExtend());
  auto endOfParts = [&](Integer parts) {
    return ((parts.zeroExtend() * part) >> fractionBits).truncate();
  };
  Integer wave = divideByLaunchValue(block, seats);
  seat = block - wave * seats;
  Integer start = endOfParts(wave + 1);
  firstRound = (wave > 0).select(start, 0);
  endRound = endOfParts(wave + 2);
}

Integer Share::itemOf(Integer round, bool uneven) const {
  // After every two rounds the seats move on by the golden ratio. Otherwise a pattern in the
  // lengths, such as each plane's first tile being its only one, could meet the same seats forever.
  constexpr int64_t goldenRatio = 40503, fractionBits = 16;
  Integer made = round - firstRound;
  Integer turn = ((made >> 1) * goldenRatio) & ((1 << fractionBits) - 1);
  Integer place = ((turn * seats) >> fractionBits) + seat;
  Integer wrapped = place - seats;
  place = (wrapped < 0).select(place, wrapped);
  if (uneven) {
    // Every other round is dealt backwards: the block with the longest item gets the shortest next.
    Integer backwards = seats - 1 - place;
    place = (made & 1).equals(0).select(place, backwards);
  }
  return round * seats + place;
}
