#include "passes/recovery/prove/scores/Stepping.h"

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

static bool readsFromMultiple(const Segment &segment, unsigned unit) {
  auto skipsFirstKeys = [](const KeyRead &read) {
    return llvm::any_of(read.area.inequalities,
                        [](const Affine &bound) { return bound.perRow > 0; });
  };
  return segment.start.over(unit) && llvm::none_of(segment.reads, skipsFirstKeys);
}

void recovery::noteStepping(llvm::ArrayRef<Coverage> coverages, TileProgram &program) {
  program.isDescending = descends(coverages.front().segments);
  constexpr unsigned longestStep = 256;
  program.alignment = longestStep;
  for (const Coverage &coverage : coverages)
    for (const Segment &segment : coverage.segments)
      while (program.alignment > 1 && !readsFromMultiple(segment, program.alignment))
        program.alignment /= 2;
}
