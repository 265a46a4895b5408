#include "passes/recovery/prove/scores/ScoreChoice.h"

#include "passes/recovery/prove/scores/Reals.h"
#include "passes/recovery/raise/Spelling.h"
#include "passes/recovery/symbolic/Normal.h"
#include "support/Error.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SetVector.h"

using namespace resass;
using namespace resass::recovery;
using llvm::ArrayRef;

ScoreChooser::Choice ScoreChooser::choose(ArrayRef<Coverage> coverages) {
  try {
    Expr score = findScore(coverages);
    Interval window = find(coverages);
    return {window, std::vector(leavesNoGap(window) ? 0 : 1, window), score};
  } catch (const Decline &whole) {
    try {
      return findInParts(coverages);
    } catch (const Decline &) {
      throw Decline(whole);
    }
  }
}

/// One step's score function that every other step's is a special case of.
Expr ScoreChooser::findScore(ArrayRef<Coverage> coverages) {
  llvm::SetVector<Expr> candidates;
  for (const Coverage &coverage : coverages)
    for (const Segment &segment : coverage.segments)
      candidates.insert(segment.score);
  auto holdsOnEachKey = [&](Expr function) {
    return !findSegment(coverages, [&](Expr, const Segment &segment) {
      return segment.score != function && !isSameOnEachKey(segment, function);
    });
  };
  // It is cheap to try, and spares the solver conditions that it finds hard.
  if (Expr cycle = candidates.size() > 1 ? cycleOfScores(coverages.front()) : nullptr;
      cycle && !candidates.contains(cycle) && llvm::none_of(candidates, holdsOnEachKey) &&
      holdsOnEachKey(cycle))
    return cycle;
  const Segment *odd = nullptr;
  for (Expr candidate : candidates) {
    const Segment *own = findSegment(coverages, [&](Expr visited, const Segment &segment) {
      return segment.score != candidate && !isSameOnEachKey(segment, candidate) &&
             !isSameWhen(visited, decide(visited, candidate), decide(visited, segment.score));
    });
    if (!own)
      return candidate;
    odd = odd ? odd : own;
  }
  declineAt(odd->score->is(Opcode::Argument) ? odd->source : odd->score, "irregular-element",
            "One step computes its scores unlike the rest.");
}

/// For loops that leave a gap or score differently. Each loop gets a window of its own, the score
/// function chooses among them, and the window is their hull.
ScoreChooser::Choice ScoreChooser::findInParts(ArrayRef<Coverage> coverages) {
  std::set<uint32_t> loops;
  for (const Coverage &coverage : coverages)
    for (const Segment &segment : coverage.segments)
      loops.insert(segment.code);
  Expr lowest = terms.constant(hidden, coverages.front().segments.front().score->width);
  Expr far = terms.constant(INT32_MAX);
  Interval all = {far, terms.constant(0)};
  std::vector<Interval> parts;
  Expr covered = terms.truth(false), visible = covered, score = nullptr;
  for (uint32_t code : loops) {
    std::vector<Coverage> own(coverages.begin(), coverages.end());
    for (Coverage &coverage : own)
      std::erase_if(coverage.segments, [&](const Segment &s) { return s.code != code; });
    llvm::stable_sort(own, [](const Coverage &a, const Coverage &b) {
      return a.segments.size() > b.segments.size();
    });
    Interval part = parts.emplace_back(find(own));
    Expr here = inside(key, part), function = findScore(own);
    for (const Coverage &coverage : own)
      if (!solver.proves(coverage.given, terms.negation(terms.both(covered, here))))
        throw Decline("window-shape", "Two loops visit the same key.", code);
    covered = terms.either(covered, here);
    Expr isUsed = terms.less(part.first, part.end);
    all = {terms.binary(Opcode::SMin, all.first, terms.select(isUsed, part.first, far)),
           terms.binary(Opcode::SMax, all.end, terms.select(isUsed, part.end, terms.constant(0)))};
    visible = terms.either(visible, terms.both(here, whenItGives(terms, function, [&](Expr arm) {
                                                 return arm != lowest;
                                               })));
    if (function->is(Opcode::Select) && llvm::is_contained(function->args(), lowest))
      function = function->arg(function->arg(1) == lowest ? 2 : 1);
    score = score ? terms.select(here, function, score) : function;
  }
  return {all, parts, terms.select(visible, score, lowest)};
}

/// The function that takes turns as the steps of an unrolled loop do, or null.
Expr ScoreChooser::cycleOfScores(const Coverage &coverage) {
  const Segment *first = nullptr;
  Expr cycle = nullptr;
  for (const Segment &segment : coverage.segments) {
    if (!segment.iteration || (first && segment.iteration != first->iteration))
      continue;
    first = first ? first : &segment;
    int64_t slope = segment.start.coefficient({segment.iteration});
    Poly offset = segment.start - first->start;
    if (slope <= 0 || !offset.isConstant())
      return nullptr;
    Expr distance =
        algebra.toTerm(Poly::atom(key) - first->start + Poly({segment.iteration}, slope));
    Expr period = terms.constant(slope);
    Expr phase = terms.binary(
        Opcode::Sub, distance,
        terms.binary(Opcode::Mul, terms.binary(Opcode::SDiv, distance, period), period));
    cycle = cycle ? terms.select(terms.less(phase, algebra.toTerm(offset)), cycle, segment.score)
                  : segment.score;
  }
  return cycle ? Normalizer(algebra)(cycle) : nullptr;
}

/// A condition on the key's low bits may be decided in one step of an unrolled loop.
bool ScoreChooser::isSameOnEachKey(const Segment &segment, Expr function) {
  Normalizer normal(algebra);
  return llvm::all_of(llvm::seq(segment.size), [&](unsigned column) {
    Expr own = algebra.toTerm(segment.anyStart + column);
    return normal(replace(terms, function, key, own)) ==
           normal(replace(terms, segment.score, key, own));
  });
}

bool ScoreChooser::isSameWhen(Expr given, Expr a, Expr b) {
  if (isSameReal(a, b))
    return true;
  if (a->width == 1 && b->width == 1 && !((a->uses | b->uses) & UsesFloat))
    return solver.proves(given, terms.negation(terms.binary(Opcode::Xor, a, b)));
  return a->count && a->op == b->op && a->value == b->value && a->width == b->width &&
         llvm::all_of_zip(a->args(), b->args(),
                          [&](Expr x, Expr y) { return isSameWhen(given, x, y); });
}

/// `function` without the comparisons whose outcome `given` decides, and unfused.
Expr ScoreChooser::decide(Expr given, Expr function) {
  return Normalizer(algebra)(Rewriter(terms, [&](Expr part) -> Expr {
    if (part->width != 1 || !(part->uses & UsesArgument) || part->uses & UsesFloat)
      return part->uses & UsesArgument ? nullptr : part;
    return solver.decide(given, part);
  })(unfusing(terms)(function)));
}
