// The window is guessed from each path's steps, then proved. A wrong guess can only decline.

#include "passes/recovery/match/Window.h"

#include "lifter/support/Error.h"
#include "passes/recovery/match/Softmax.h"
#include "passes/recovery/match/Spelling.h"
#include "passes/recovery/symbolic/Normal.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SetVector.h"

using namespace resass;
using namespace resass::recovery;
using llvm::ArrayRef;

namespace {

struct Interval {
  Expr first, end;
};

class WindowFinder {
public:
  WindowFinder(Algebra &algebra, Solver &solver, const Attention &attention)
      : algebra(algebra), terms(algebra.terms), solver(solver), key(terms.argument(Argument::Key)),
        block(terms.leaf(Opcode::BlockId, attention.rowAxis)),
        localRow(Poly::atom(terms.argument(Argument::Row)) - Poly::atom(block) * attention.rows) {}

  Interval find(ArrayRef<Coverage> coverages) {
    Interval window = guess(coverages.front());
    for (const Coverage &coverage : coverages)
      if (!describes(window, coverage))
        window = extend(window, coverage);
    return window;
  }

  /// Null if every key that a row sees is read. Otherwise the number from which on keys read as
  /// zero, as they do behind a finite mask value.
  Expr findLimit(ArrayRef<Coverage> coverages, Placement Step::*tile) {
    Expr limit = nullptr;
    auto findException = [&] {
      return findSegment(coverages, [&](Expr visited, const Segment &segment) {
        const Placement &placement = segment.step->*tile;
        if (!limit && placement.enabledRows.isWhole())
          return false;
        Expr read = visits(segment, placement.enabledRows, 0, true);
        Expr wanted = limit ? terms.less(key, limit) : terms.truth(true);
        return (limit && !placement.isZeroOutside) ||
               !solver.proves(visited, terms.negation(terms.binary(Opcode::Xor, read, wanted)));
      });
    };
    const Segment *unread = findException();
    if (!unread)
      return nullptr;
    const Placement &placement = unread->step->*tile;
    for (const Affine &inequality : placement.enabledRows.inequalities) {
      limit = algebra.toTerm(settled(*unread, inequality.rest) + unread->start + 1);
      if (inequality.perRow == -1 && !(limit->uses & (UsesIteration | block->uses)) &&
          !findException())
        return limit;
    }
    declineAt(placement.source, "irregular-condition",
              "A key or value that is not masked is not read either.");
  }

  /// One step's score function that every other step's is a special case of.
  Expr findScore(ArrayRef<Coverage> coverages) {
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
    declineAt(odd->score->is(Opcode::Argument) ? odd->step->weights.elements.front() : odd->score,
              "irregular-element", "One step computes its scores unlike the rest.");
  }

  /// For loops that leave a gap or score differently. Each loop gets a window of its own, the score
  /// function chooses among them, and the window is their hull.
  std::pair<Interval, Expr> findInParts(ArrayRef<Coverage> coverages) {
    auto codeOf = [](const Segment &segment) {
      return *segment.step->witnesses[ScoreProduct].begin();
    };
    std::set<uint32_t> loops;
    for (const Coverage &coverage : coverages)
      for (const Segment &segment : coverage.segments)
        loops.insert(codeOf(segment));
    Expr lowest = terms.constant(minusInfinity), far = terms.constant(Algebra::positionLimit);
    Interval all = {far, terms.constant(0)};
    Expr covered = terms.truth(false), visible = covered, score = nullptr;
    for (uint32_t code : loops) {
      std::vector<Coverage> own(coverages.begin(), coverages.end());
      for (Coverage &coverage : own)
        std::erase_if(coverage.segments, [&](const Segment &s) { return codeOf(s) != code; });
      llvm::stable_sort(own, [](const Coverage &a, const Coverage &b) {
        return a.segments.size() > b.segments.size();
      });
      Interval part = find(own);
      Expr here = inside(key, part), function = findScore(own);
      for (const Coverage &coverage : own)
        if (!solver.proves(coverage.given, terms.negation(terms.both(covered, here))))
          throw Decline("window-shape", "Two loops visit the same key.", code);
      covered = terms.either(covered, here);
      Expr isUsed = terms.less(part.first, part.end);
      all = {
          terms.binary(Opcode::SMin, all.first, terms.select(isUsed, part.first, far)),
          terms.binary(Opcode::SMax, all.end, terms.select(isUsed, part.end, terms.constant(0)))};
      visible = terms.either(visible, terms.both(here, whenItGives(terms, function, [&](Expr arm) {
                                                   return arm != lowest;
                                                 })));
      if (function->is(Opcode::Select) && llvm::is_contained(function->args(), lowest))
        function = function->arg(function->arg(1) == lowest ? 2 : 1);
      score = score ? terms.select(here, function, score) : function;
    }
    return {all, terms.select(visible, score, lowest)};
  }

private:
  Poly settled(const Segment &segment, const Poly &poly) {
    return algebra.congruent(segment.settle(algebra.toTerm(poly)));
  }

  /// The keys of all the segment's repetitions.
  Interval hull(const Segment &segment) {
    Poly low = segment.start, high = segment.start;
    if (segment.iteration) {
      int64_t slope = segment.start.coefficient({segment.iteration});
      low = high = segment.start - Poly({segment.iteration}, slope);
      (slope < 0 ? low : high) += (algebra.value(segment.count) - 1) * slope;
    }
    return {algebra.toTerm(low), algebra.toTerm(high + segment.step->keys.rows)};
  }

  /// The bounds that the segment's mask puts on the key: lower ones, or else upper ones.
  std::set<Poly> maskBounds(const Segment &segment, bool lower) {
    std::set<Poly> bounds;
    for (const Affine &inequality : segment.step->mask.inequalities) {
      Poly rest = settled(segment, inequality.at(localRow, 0));
      if (inequality.perColumn == (lower ? 1 : -1))
        bounds.insert(lower ? segment.start - rest : segment.start + rest + 1);
    }
    return bounds;
  }

  /// One end of the window. Neighbouring segments with equal masks are taken together.
  Expr guessEnd(const Coverage &coverage, bool lower) {
    Opcode outward = lower ? Opcode::SMin : Opcode::SMax,
           inward = lower ? Opcode::SMax : Opcode::SMin;
    std::vector<std::pair<std::set<Poly>, Expr>> groups;
    for (const Segment &segment : coverage.segments) {
      std::set<Poly> bounds = maskBounds(segment, lower);
      Expr edge = lower ? hull(segment).first : hull(segment).end;
      if (groups.empty() || groups.back().first != bounds)
        groups.emplace_back(bounds, edge);
      else
        groups.back().second = terms.binary(outward, groups.back().second, edge);
    }
    Expr result = nullptr;
    for (auto [bounds, edge] : groups) {
      edge = solver.simplify(coverage.given, edge);
      for (const Poly &bound : bounds)
        edge = terms.binary(inward, edge, algebra.toTerm(bound));
      result = result ? terms.binary(outward, result, edge) : edge;
    }
    return solver.simplify(coverage.given, result);
  }

  Interval guess(const Coverage &coverage) {
    if (coverage.segments.empty())
      return {terms.constant(0), terms.constant(0)};
    return {guessEnd(coverage, true), guessEnd(coverage, false)};
  }

  Expr inside(Expr value, Interval interval) {
    return terms.both(terms.negation(terms.less(value, interval.first)),
                      terms.less(value, interval.end));
  }

  /// Whether the segment visits the key and finds it in `area`, one of its tile's.
  Expr visits(const Segment &segment, const Area &area, const Poly &row, bool keysAreRows) {
    Poly local = Poly::atom(key) - segment.start;
    Expr found = terms.both(
        inside(algebra.toTerm(local), {terms.constant(0), terms.constant(segment.step->keys.rows)}),
        segment.settle(keysAreRows ? area.contains(algebra, local, 0)
                                   : area.contains(algebra, row, local)));
    if (!segment.iteration)
      return found;
    int64_t slope = segment.start.coefficient({segment.iteration});
    int64_t size = segment.step->keys.rows;
    if (std::abs(slope) < size)
      declineAt(segment.step->keys.source, "window-shape",
                "The loop's steps don't advance by whole tiles of keys.");
    // The only iteration that can hold the key.
    Poly distance = local + Poly({segment.iteration}, slope);
    Expr which =
        terms.binary(Opcode::SDiv, algebra.toTerm(slope > 0 ? distance : size - 1 - distance),
                     terms.constant(std::abs(slope)));
    return terms.both(inside(which, {terms.constant(0), segment.count}),
                      replace(terms, found, segment.iteration, which));
  }

  bool describes(Interval window, const Coverage &coverage) {
    if ((window.first->uses | window.end->uses) & UsesIteration)
      return false;
    // Argument::Key has a limited range, so what is compared must lie within it.
    Range keys = algebra.range(key);
    Interval all = {terms.constant(keys.low), terms.constant(keys.high)};
    Expr claim = terms.both(inside(window.first, all), terms.less(window.end, all.end));
    Expr seen = terms.truth(false);
    for (const Segment &segment : coverage.segments) {
      Expr here = visits(segment, segment.step->mask, localRow, false);
      claim = terms.both(claim, terms.negation(terms.both(seen, here)));
      claim = terms.both(
          claim, terms.both(inside(hull(segment).first, all), inside(hull(segment).end, all)));
      seen = terms.either(seen, here);
    }
    Expr differ = terms.binary(Opcode::Xor, seen, inside(key, window));
    return solver.proves(coverage.given, terms.both(claim, terms.negation(differ)));
  }

  /// `window`, changed only where the path of `coverage` is taken.
  Interval extend(Interval window, const Coverage &coverage) {
    Interval own = guess(coverage);
    Expr taken = terms.truth(true);
    for (Expr condition : coverage.trace->path->conditions) {
      condition = coverage.trace->path->settle(terms, condition);
      if (!solver.proves(terms.both(coverage.rowIsStored, taken), condition))
        taken = terms.both(taken, condition);
    }
    Expr first = terms.select(taken, own.first, window.first);
    Expr end = terms.select(taken, own.end, window.end);
    for (Interval candidate : {Interval{first, window.end}, {window.first, end}, {first, end}})
      if (describes(candidate, coverage))
        return candidate;
    uint32_t address = coverage.trace->path->lastBranch;
    for (const Segment &segment : coverage.segments)
      if (!segment.step->witnesses[Masking].empty())
        address = *segment.step->witnesses[Masking].begin();
    throw Decline("window-shape", "The keys that a row sees are not one interval, each seen once.",
                  address);
  }

  /// The first segment that `matches`, which also receives when it visits the key unmasked.
  const Segment *findSegment(ArrayRef<Coverage> coverages,
                             llvm::function_ref<bool(Expr, const Segment &)> matches) {
    for (const Coverage &coverage : coverages)
      for (const Segment &segment : coverage.segments)
        if (matches(
                terms.both(coverage.given, visits(segment, segment.step->mask, localRow, false)),
                segment))
          return &segment;
    return nullptr;
  }

  /// The function that takes turns as the steps of an unrolled loop do, or null.
  Expr cycleOfScores(const Coverage &coverage) {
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
  bool isSameOnEachKey(const Segment &segment, Expr function) {
    Normalizer normal(algebra);
    return llvm::all_of(llvm::seq(segment.step->keys.rows), [&](unsigned column) {
      Expr own = algebra.toTerm(segment.anyStart + column);
      return normal(replace(terms, function, key, own)) ==
             normal(replace(terms, segment.score, key, own));
    });
  }

  bool isSameWhen(Expr given, Expr a, Expr b) {
    if (isSameReal(a, b))
      return true;
    if (a->width == 1 && b->width == 1 && !((a->uses | b->uses) & UsesFloat))
      return solver.proves(given, terms.negation(terms.binary(Opcode::Xor, a, b)));
    return a->count && a->op == b->op && a->value == b->value && a->width == b->width &&
           llvm::all_of_zip(a->args(), b->args(),
                            [&](Expr x, Expr y) { return isSameWhen(given, x, y); });
  }

  /// `function` without the comparisons whose outcome `given` decides, and unfused.
  Expr decide(Expr given, Expr function) {
    return Normalizer(algebra)(Rewriter(terms, [&](Expr part) -> Expr {
      if (part->width != 1 || !(part->uses & UsesArgument) || part->uses & UsesFloat)
        return part->uses & UsesArgument ? nullptr : part;
      return solver.decide(given, part);
    })(unfusing(terms)(function)));
  }

  Algebra &algebra;
  Terms &terms;
  Solver &solver;
  Expr key, block;
  Poly localRow;
};

} // namespace

void recovery::matchWindow(Algebra &algebra, Solver &solver, ArrayRef<Coverage> coverages,
                           Attention &attention) {
  WindowFinder finder(algebra, solver, attention);
  attention.keyOperand.rows = finder.findLimit(coverages, &Step::keys);
  attention.valueOperand.rows = finder.findLimit(coverages, &Step::values);
  Interval window{};
  try {
    attention.score = finder.findScore(coverages);
    window = finder.find(coverages);
  } catch (const Decline &whole) {
    try {
      std::tie(window, attention.score) = finder.findInParts(coverages);
    } catch (const Decline &) {
      throw Decline(whole);
    }
  }
  attention.first = window.first;
  attention.end = window.end;
}
