// The window is guessed from each path's steps, then proved. A wrong guess can only decline.

#include "passes/recovery/prove/Window.h"

#include "passes/recovery/symbolic/Rewrite.h"
#include "support/Error.h"

using namespace resass;
using namespace resass::recovery;
using llvm::ArrayRef;

Segment::Segment(const Frame &frame, const Trace &trace, const Visited &visited, const Poly &first)
    : size(visited.product->inputs.front()->terms.width), source(visited.product->terms.at(0, 0)),
      anyStart(first), settle([&frame, &trace, visited](Expr term) {
        return trace.path->settle(frame.terms, term, visited.loopsEnded);
      }) {
  start = frame.algebra.congruent(settle(frame.algebra.toTerm(first)));
  if (visited.repeatedBy) {
    iteration = visited.repeatedBy->iteration;
    count = visited.repeatedBy->last;
  }
}

void Segment::note(llvm::SetVector<unsigned> &names, unsigned name, KeyRead read) {
  names.insert(name);
  reads.resize(names.size());
  KeyRead &known = reads[llvm::find(names, name) - names.begin()];
  if (known.source && (known.area != read.area || known.zeroOutside != read.zeroOutside))
    declineAt(read.source, "irregular-condition",
              "A step reads one tensor twice, with different bounds.");
  known = std::move(read);
}

WindowFinder::WindowFinder(const Frame &frame)
    : algebra(frame.algebra), terms(frame.terms), solver(frame.solver),
      key(terms.argument(Argument::Key)), rows(frame[Axis::Row]), blockUses(rows.first.uses()) {}

[[noreturn]] static void declineWindow(const Coverage &coverage) {
  uint32_t address = coverage.trace->path->lastBranch;
  for (const Segment &segment : coverage.segments)
    address = segment.masking.value_or(address);
  throw Decline("window-shape", "The keys that a row sees are not one interval, each seen once.",
                address);
}

static bool descendsInStages(const Segment &segment) {
  return segment.count && segment.count->is(Opcode::SDiv) &&
         segment.start.coefficient({segment.iteration}) < -int64_t{segment.size};
}

Interval WindowFinder::find(ArrayRef<Coverage> coverages, const llvm::DenseSet<Expr> &leaveAlone) {
  Interval window = guess(coverages.front());
  auto describesAll = [&](Interval own) {
    return llvm::all_of(coverages,
                        [&](const Coverage &coverage) { return describes(own, coverage); });
  };
  // A loop that ends in any of its stages has paths that count its iterations differently.
  if (llvm::any_of(coverages.front().segments, descendsInStages))
    if (Interval plain = guess(coverages.front(), /*byLimits=*/true); describesAll(plain))
      return plain;
  for (const Coverage &coverage : coverages)
    if (!describes(window, coverage))
      window = extend(window, coverage, leaveAlone);
  // Without all its conditions, one path's change reaches others.
  for (const Coverage &coverage : coverages)
    if (!leaveAlone.empty() && !describes(window, coverage))
      declineWindow(coverage);
  return window;
}

/// It is guessed from the size that ends the loop, and from the test that skips it.
Expr WindowFinder::countKeys(ArrayRef<Coverage> coverages) {
  Expr zero = terms.constant(0), isSkipped = terms.truth(false);
  for (const Coverage &coverage : coverages)
    if (coverage.segments.empty())
      isSkipped = replace(terms, coverage.given, coverage.rowIsStored, terms.truth(true));
  const Segment &first = llvm::find_if(coverages, [](const Coverage &own) {
                           return !own.segments.empty();
                         })->segments.front();
  if (Expr count = first.count) {
    count = count->is(Opcode::SMax) ? count->arg(count->arg(0) == zero) : count;
    if (Expr quotient = findFirst(count, Opcode::SDiv);
        quotient && first.start.coefficient({first.iteration}) > first.size)
      count = quotient->arg(0);
    Expr steps = algebra.toTerm(algebra.congruent(count).withoutConstant());
    for (Expr taken :
         {terms.binary(Opcode::SMax, steps, zero), terms.select(isSkipped, zero, steps)}) {
      Expr keys = terms.binary(Opcode::Mul, taken, terms.constant(first.size));
      auto fits = [&](const Coverage &own) { return describes({zero, keys}, own); };
      if (!(keys->uses & UsesArgument) && llvm::all_of(llvm::reverse(coverages), fits))
        return keys;
    }
  }
  declineWindow(coverages.front());
}

Expr WindowFinder::findLimit(ArrayRef<Coverage> coverages, size_t read) {
  Expr limit = nullptr;
  auto findException = [&] {
    return findSegment(coverages, [&](Expr visited, const Segment &segment) {
      const KeyRead &own = segment.reads[read];
      if (!limit && own.area.isWhole())
        return false;
      Expr wanted = limit ? terms.less(key, limit) : terms.truth(true);
      if (limit && own.start) {
        Affine below{own.isOneLine ? 0 : -1, 0, algebra.congruent(limit) - *own.start - 1};
        wanted = visits(segment, {{below}}, 0, true);
      }
      Expr agrees =
          terms.negation(terms.binary(Opcode::Xor, visits(segment, own.area, 0, true), wanted));
      if (limit && !own.zeroOutside->isConst(1))
        agrees = terms.both(agrees, visits(segment, {{}, {own.zeroOutside}}, 0, true));
      return !solver.proves(visited, agrees);
    });
  };
  const Segment *unread = findException();
  if (!unread)
    return nullptr;
  const KeyRead &own = unread->reads[read];
  for (const Affine &inequality : own.area.inequalities) {
    Poly end = own.start ? settled(*unread, inequality.rest + *own.start)
                         : settled(*unread, inequality.rest) + unread->start;
    limit = algebra.toTerm(end + 1);
    if (inequality.perRow == (own.isOneLine ? 0 : -1) &&
        !(limit->uses & (UsesIteration | blockUses)) && !findException())
      return limit;
  }
  declineAt(unread->reads[read].source, "irregular-condition",
            "A key or value that is not masked is not read either.");
}

Poly WindowFinder::settled(const Segment &segment, const Poly &poly) {
  return algebra.congruent(segment.settle(algebra.toTerm(poly)));
}

/// The keys of all the segment's repetitions.
Interval WindowFinder::hull(const Segment &segment) {
  Poly low = segment.start, high = segment.start;
  if (segment.iteration) {
    int64_t slope = segment.start.coefficient({segment.iteration});
    low = high = segment.start - Poly({segment.iteration}, slope);
    (slope < 0 ? low : high) += (algebra.value(segment.count) - 1) * slope;
  }
  return {algebra.toTerm(low), algebra.toTerm(high + segment.size)};
}

/// The bounds that the segment's mask puts on the key: lower ones, or else upper ones.
std::set<Poly> WindowFinder::maskBounds(const Segment &segment, bool lower) {
  std::set<Poly> bounds;
  for (const Affine &inequality : segment.mask.inequalities) {
    Poly rest = settled(segment, inequality.at(segment.mask.lineOf(algebra, rows.local), 0));
    if (inequality.perColumn == (lower ? 1 : -1))
      bounds.insert(lower ? segment.start - rest : segment.start + rest + 1);
  }
  return bounds;
}

/// `edge` as the step at which a loop's counter stops, if it is spelled with the loop's count.
Expr WindowFinder::asLimitOfLoop(const Coverage &coverage, Expr edge) {
  for (const Segment &segment : coverage.segments) {
    if (!descendsInStages(segment))
      continue;
    for (const Poly::Part &part : algebra.congruent(segment.count->arg(0)).parts())
      if (Expr limit = algebra.toTerm(Poly(part.monomial, segment.size));
          solver.proves(coverage.given, terms.equal(limit, edge)))
        return limit;
  }
  return solver.simplify(coverage.given, edge);
}

/// One end of the window. Neighbouring segments with equal masks are taken together.
Expr WindowFinder::guessEnd(const Coverage &coverage, bool lower, bool byLimits) {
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
    edge = byLimits ? asLimitOfLoop(coverage, edge) : solver.simplify(coverage.given, edge);
    for (const Poly &bound : bounds)
      edge = terms.binary(inward, edge, algebra.toTerm(bound));
    result = result ? terms.binary(outward, result, edge) : edge;
  }
  return byLimits ? result : solver.simplify(coverage.given, result);
}

Interval WindowFinder::guess(const Coverage &coverage, bool byLimits) {
  if (coverage.segments.empty())
    return {terms.constant(0), terms.constant(0)};
  Interval window = {guessEnd(coverage, true, byLimits), guessEnd(coverage, false, byLimits)};
  // A mask may hide whole rows that are stored.
  for (const Affine &bound : coverage.segments.front().mask.inequalities) {
    auto hasBound = [&](const Segment &own) {
      return llvm::is_contained(own.mask.inequalities, bound);
    };
    if (bound.perColumn || !bound.perRow || !llvm::all_of(coverage.segments, hasBound))
      continue;
    Area rowsSeen{{bound}, {}, coverage.segments.front().mask.rowGroup};
    if (Expr sees = rowsSeen.contains(algebra, rows.local, 0); !solver.proves(coverage.given, sees))
      window.end = terms.select(sees, window.end, window.first);
  }
  return window;
}

Expr WindowFinder::inside(Expr value, Interval interval) {
  return terms.both(terms.negation(terms.less(value, interval.first)),
                    terms.less(value, interval.end));
}

Expr WindowFinder::visits(const Segment &segment, const Area &area, const Poly &row,
                          bool keysAreRows) {
  Poly local = Poly::atom(key) - segment.start;
  Expr found =
      terms.both(inside(algebra.toTerm(local), {terms.constant(0), terms.constant(segment.size)}),
                 segment.settle(keysAreRows ? area.contains(algebra, local, 0)
                                            : area.contains(algebra, row, local)));
  if (!segment.iteration)
    return found;
  int64_t slope = segment.start.coefficient({segment.iteration});
  int64_t size = segment.size;
  if (std::abs(slope) < size)
    declineAt(segment.source, "window-shape",
              "The loop's steps don't advance by whole tiles of keys.");
  // The only iteration that can hold the key.
  Poly distance = local + Poly({segment.iteration}, slope);
  Expr which =
      terms.binary(Opcode::SDiv, algebra.toTerm(slope > 0 ? distance : size - 1 - distance),
                   terms.constant(std::abs(slope)));
  return terms.both(inside(which, {terms.constant(0), segment.count}),
                    replace(terms, found, segment.iteration, which));
}

bool WindowFinder::describes(Interval window, const Coverage &coverage) {
  if ((window.first->uses | window.end->uses) & UsesIteration)
    return false;
  // What is compared with a key doesn't wrap if it lies in the range of Argument::Key.
  Range keys = algebra.range(key);
  Interval all = {terms.constant(keys.low), terms.constant(keys.high)};
  Expr inRange = terms.both(inside(window.first, all), terms.less(window.end, all.end));
  Expr seen = terms.truth(false), fails = seen;
  for (const Segment &segment : coverage.segments) {
    Expr here = visits(segment, segment.mask, rows.local, false);
    inRange = terms.both(
        inRange, terms.both(inside(hull(segment).first, all), inside(hull(segment).end, all)));
    fails = terms.either(fails, terms.both(seen, here));
    seen = terms.either(seen, here);
  }
  fails = terms.either(fails, terms.binary(Opcode::Xor, seen, inside(key, window)));
  return solver.proves(coverage.given, terms.negation(fails)) &&
         solver.proves(terms.both(coverage.given, algebra.readsUsualSizes(inRange)), inRange);
}

bool WindowFinder::leavesNoGap(Interval window) {
  auto isFixed = [&](Expr bound) { return !(bound->uses & (UsesArgument | blockUses)); };
  if (isFixed(window.first) || isFixed(window.end))
    return true;
  // Between two rows that see keys, the one after the first does too, and its keys join on.
  Expr row = rows.position, later = key, next = terms.binary(Opcode::Add, row, terms.constant(1));
  auto at = [&](Expr number) {
    Rewriter rewrite(terms, [&](Expr part) -> Expr {
      return part == row          ? number
             : part == rows.block ? terms.binary(Opcode::SDiv, number, terms.constant(rows.size))
                                  : nullptr;
    });
    return Interval{rewrite(window.first), rewrite(window.end)};
  };
  auto seesKeys = [&](Interval own) { return terms.less(own.first, own.end); };
  Interval one = at(row), other = at(next);
  Expr given = terms.both(inside(row, {terms.constant(0), later}),
                          terms.both(seesKeys(one), seesKeys(at(later))));
  Expr areApart = terms.either(terms.less(one.end, other.first), terms.less(other.end, one.first));
  return solver.proves(given, terms.both(seesKeys(other), terms.negation(areApart)));
}

/// `window`, changed only where the path of `coverage` is taken.
Interval WindowFinder::extend(Interval window, const Coverage &coverage,
                              const llvm::DenseSet<Expr> &ignored) {
  Interval own = guess(coverage);
  Expr taken = terms.truth(true);
  for (Expr condition : coverage.trace->path->conditions) {
    condition = coverage.trace->path->settle(terms, condition);
    if (!ignored.contains(condition) &&
        !solver.proves(terms.both(coverage.rowIsStored, taken), condition))
      taken = terms.both(taken, condition);
  }
  Expr first = terms.select(taken, own.first, window.first);
  Expr end = terms.select(taken, own.end, window.end);
  for (Interval candidate : {Interval{first, window.end}, {window.first, end}, {first, end}})
    if (describes(candidate, coverage))
      return candidate;
  declineWindow(coverage);
}

const Segment *WindowFinder::findSegment(ArrayRef<Coverage> coverages,
                                         llvm::function_ref<bool(Expr, const Segment &)> matches) {
  for (const Coverage &coverage : coverages)
    for (const Segment &segment : coverage.segments)
      if (matches(terms.both(coverage.given, visits(segment, segment.mask, rows.local, false)),
                  segment))
        return &segment;
  return nullptr;
}
