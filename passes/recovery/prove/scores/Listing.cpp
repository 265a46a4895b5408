#include "passes/recovery/prove/scores/Listing.h"

#include "passes/recovery/execute/Lists.h"
#include "passes/recovery/symbolic/Normal.h"

using namespace resass;
using namespace resass::recovery;
using llvm::ArrayRef;

static constexpr int64_t wordBytes = 4;

[[noreturn]] static void declineStep(const Segment &segment) {
  declineAt(segment.source, "window-shape",
            "This step's keys are not in a block that a list names.");
}

std::pair<Poly, Poly> Listing::placeOf(const Segment &segment) {
  const Poly &start = segment.anyStart;
  if (start.parts().size() != 1 || start.parts().front().monomial.size() != 1)
    declineStep(segment);
  auto [monomial, factor] = start.parts().front();
  Expr own = monomial.front();
  size = size ? size : factor;
  if (!isListWord(own) || !own->arg(1)->isConst(1) || factor != size ||
      !llvm::isPowerOf2_32(size) || size < Paging::leastUnit || start.constant() < 0 ||
      start.constant() + segment.size > size)
    declineStep(segment);
  Poly table = algebra.address(own->arg(0)), offset = table.constant();
  for (const Poly::Part &part : table.parts())
    if (part.monomial.uses() & UsesIteration)
      offset += Poly(part.monomial, part.coefficient);
  std::optional<Poly> index = offset.over(wordBytes);
  if (!index)
    declineStep(segment);
  return {table - offset, *index * factor + start.constant()};
}

/// Its mask goes into its score function.
void Listing::addStep(List &list, const Segment &segment, const Coverage &coverage) {
  Expr given = coverage.given;
  if (segment.iteration)
    given = terms.both(given, terms.less(segment.iteration, segment.count));
  Segment own = segment;
  Expr sees =
      segment.mask.contains(algebra, frame[Axis::Row].local, Poly::atom(key) - segment.anyStart);
  if (sees->uses & UsesIteration)
    declineAt(segment.source, "irregular-element", "One step computes its scores unlike the rest.");
  own.score = terms.select(Normalizer(algebra)(sees), own.score, terms.constant(hidden));
  own.mask = {};
  own.iteration = own.count = nullptr;
  list.steps.push_back({coverage.trace, coverage.rowIsStored, given, {own}});
}

/// A path's conditions on other lists are dropped, and then many paths are alike.
void Listing::collect(List &list, ArrayRef<Coverage> coverages) {
  auto isOwn = [&](const Segment &segment) { return placeOf(segment).first == list.table; };
  std::set<Poly> counts;
  for (const Segment &segment : coverages.front().segments)
    if (isOwn(segment) && segment.count)
      walk(segment.count, [&](Expr part) {
        if (part->is(Opcode::Load))
          counts.insert(algebra.congruent(part));
        return Visit::Descend;
      });
  auto isCount = [&](Expr part) {
    return part->is(Opcode::Load) && counts.contains(algebra.congruent(part)) ? Visit::Stop
                                                                              : Visit::Descend;
  };
  std::set<std::vector<uint32_t>> seen;
  for (const Coverage &whole : coverages) {
    Coverage coverage{whole.trace, whole.rowIsStored, whole.rowIsStored};
    const Path &path = *whole.trace->path;
    for (Expr condition : path.conditions)
      if (Expr settled = path.settle(terms, condition); walk(settled, isCount))
        coverage.given = terms.both(coverage.given, settled);
    std::vector<uint32_t> identity = {coverage.given->id};
    for (const Segment &segment : llvm::make_filter_range(whole.segments, isOwn))
      identity.push_back(segment.source->id);
    if (!seen.insert(identity).second)
      continue;
    for (Segment segment : llvm::make_filter_range(whole.segments, isOwn)) {
      addStep(list, segment, coverage);
      segment.anyStart = placeOf(segment).second;
      segment.start = algebra.congruent(segment.settle(algebra.toTerm(segment.anyStart)));
      segment.mask = {};
      coverage.segments.push_back(std::move(segment));
    }
    list.numbered.push_back(std::move(coverage));
  }
}

Listing::Listing(const Frame &frame, ArrayRef<Coverage> coverages, Expr rows)
    : ScoreChooser(frame, minusInfinity), frame(frame), rows(rows) {
  for (const Coverage &coverage : coverages)
    for (const Segment &segment : coverage.segments)
      if (Poly table = placeOf(segment).first;
          std::ranges::find(lists, table, &List::table) == lists.end())
        lists.push_back({table});
  Expr shift = terms.constant(llvm::Log2_32(size)), address = nullptr;
  block = terms.binary(Opcode::AShr, key, shift);
  blocks = terms.constant(0);
  for (List &list : lists) {
    collect(list, coverages);
    list.keys = countKeys(list.numbered);
    list.firstBlock = blocks;
    Expr own =
        algebra.toTerm(list.table + (Poly::atom(block) - Poly::atom(blocks)) * wordBytes, 64);
    address = address ? terms.select(terms.less(block, blocks), address, own) : own;
    Expr last = terms.binary(Opcode::Add, list.keys, terms.constant(size - 1));
    blocks = terms.binary(Opcode::Add, blocks, terms.binary(Opcode::AShr, last, shift));
  }
  word = terms.make(Opcode::Load, 32, {address, terms.less(block, blocks)});
  ownKey = terms.binary(Opcode::Add, key,
                        terms.binary(Opcode::Shl, terms.binary(Opcode::Sub, word, block), shift));
}

Expr Listing::holdsKey(const List &list) {
  Expr end = &list == &lists.back() ? blocks : std::next(&list)->firstBlock;
  return inside(block, {list.firstBlock, end});
}

Expr Listing::takesKey(const List &list) {
  Expr rest = terms.binary(Opcode::And, list.keys, terms.constant(size - 1));
  if (solver.proves(terms.truth(true), terms.equal(rest, terms.constant(0))))
    return terms.truth(true);
  Expr first = terms.binary(Opcode::Mul, list.firstBlock, terms.constant(size));
  return terms.less(key, terms.binary(Opcode::Add, first, list.keys));
}

ScoreChooser::Choice Listing::choice() {
  Expr score = nullptr, isStored = terms.less(terms.argument(Argument::Row), rows);
  for (const List &list : llvm::reverse(lists)) {
    Expr isTaken = takesKey(list);
    // Nothing is read for a row or a key for which the original reads nothing.
    Expr reads = terms.both(terms.both(holdsKey(list), isTaken), isStored);
    Rewriter renumber(
        terms,
        [&](Expr part) {
          return part == key ? ownKey : part->uses & UsesArgument ? nullptr : part;
        },
        [&](Expr part) {
          return part->is(Opcode::Load)
                     ? terms.remake(part, {part->arg(0), terms.both(reads, part->arg(1))})
                     : part;
        });
    Expr own = terms.select(isTaken, renumber(findScore(list.steps)), terms.constant(hidden));
    score = score ? terms.select(terms.less(block, std::next(&list)->firstBlock), own, score) : own;
  }
  return {{terms.constant(0), terms.binary(Opcode::Mul, blocks, terms.constant(size))}, {}, score};
}

void Listing::page(View &view, size_t read) {
  Expr isPresent = nullptr;
  for (const List &list : llvm::reverse(lists)) {
    Expr limit = findLimit(list.steps, read), own = takesKey(list);
    own = limit ? terms.both(own, terms.less(ownKey, limit)) : own;
    isPresent = isPresent
                    ? terms.select(terms.less(block, std::next(&list)->firstBlock), own, isPresent)
                    : own;
  }
  if (view.paging)
    declineStep(lists.front().steps.front().segments.front());
  view.paging = {.size = terms.constant(size),
                 .stride = view.stride * size,
                 .unit = isPresent->isConst(1) ? size : 1};
  view.line = terms.make(Opcode::SExt, 64, word);
  view.isPresent = isPresent;
}
