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

/// The condition on the launch under which each step reads all keys from a multiple of `unit` on.
static Expr readsFromMultiples(Algebra &algebra, llvm::ArrayRef<Coverage> coverages,
                               unsigned unit) {
  auto skipsFirstKeys = [](const KeyRead &read) {
    return llvm::any_of(read.area.inequalities,
                        [](const Affine &bound) { return bound.perRow > 0; });
  };
  Terms &terms = algebra.terms;
  Expr all = terms.truth(true);
  for (const Coverage &coverage : coverages)
    for (const Segment &segment : coverage.segments) {
      if (llvm::any_of(segment.reads, skipsFirstKeys))
        return terms.truth(false);
      all = terms.both(all, algebra.whenMultiple(algebra.toTerm(segment.start), unit));
    }
  return all;
}

void recovery::noteStepping(Algebra &algebra, llvm::ArrayRef<Coverage> coverages, unsigned wanted,
                            TileProgram &program) {
  program.isDescending = descends(coverages.front().segments);
  constexpr unsigned longestStep = 256;
  program.alignment = longestStep;
  while (program.alignment > 1 &&
         !readsFromMultiples(algebra, coverages, program.alignment)->isConst(1))
    program.alignment /= 2;
  if (Expr holds = readsFromMultiples(algebra, coverages, wanted); !holds->is(Opcode::Const)) {
    program.alignment = wanted;
    program.guards.push_back(
        {"key-start", "each block's keys begin at a multiple of " + std::to_string(wanted), holds});
  }
}
