#include "passes/recovery/match/Stepping.h"

#include "dialects/tile/KeyAlignment.h"

using namespace resass;
using namespace resass::recovery;

/// The direction of the last loop, or else of the last two steps.
static bool descends(llvm::ArrayRef<Segment> segments) {
  for (const Segment &segment : llvm::reverse(segments))
    if (segment.iteration)
      return segment.start.coefficient({segment.iteration}) < 0;
  if (segments.size() < 2)
    return false;
  Poly advance = segments.back().start - segments.drop_back().back().start;
  return advance.isConstant() && advance.constant() < 0;
}

static bool readsFromMultiple(const Segment &segment) {
  auto skipsFirstRows = [](const Placement &placement) {
    return llvm::any_of(placement.enabledRows.inequalities,
                        [](const Affine &bound) { return bound.perRow > 0; });
  };
  return segment.start.over(tile::keyAlignment) && !skipsFirstRows(segment.step->keys) &&
         !skipsFirstRows(segment.step->values);
}

void recovery::noteStepping(llvm::ArrayRef<Coverage> coverages, Attention &attention) {
  attention.isDescending = descends(coverages.front().segments);
  attention.isAligned = llvm::all_of(coverages, [](const Coverage &coverage) {
    return llvm::all_of(coverage.segments, readsFromMultiple);
  });
}
