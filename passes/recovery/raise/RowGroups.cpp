#include "passes/recovery/raise/RowGroups.h"

#include "support/Error.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SmallVectorExtras.h"

using namespace resass;
using namespace resass::recovery;
using llvm::ArrayRef;

/// The orders in which the accesses may lie in memory: one for each ranking of the strides.
static std::vector<llvm::SmallVector<size_t>> ordersOf(ArrayRef<Poly> places) {
  constexpr size_t mostUnits = 3;
  std::set<Monomial> units = {Monomial()};
  for (const Poly &place : places)
    for (Poly distance = place - places.front(); const Poly::Part &part : distance.parts())
      units.insert(part.monomial);
  std::vector<llvm::SmallVector<size_t>> orders;
  if (units.size() > mostUnits)
    return orders;
  std::vector<Monomial> ranked(units.begin(), units.end());
  do {
    auto keys = llvm::map_to_vector(places, [&](const Poly &place) {
      std::array<int64_t, mostUnits> key{};
      llvm::transform(ranked, key.begin(), std::bind_front(&Poly::coefficient, &place));
      return key;
    });
    orders.push_back(llvm::to_vector(llvm::seq(places.size())));
    llvm::stable_sort(orders.back(), [&](size_t a, size_t b) { return keys[a] < keys[b]; });
  } while (std::ranges::next_permutation(ranked).found);
  return orders;
}

/// A bound on the groups as one on the rows. False if it is no upper one.
static bool spreadOverRows(Algebra &algebra, Affine &bound, int64_t groups, int64_t size) {
  if (bound.perRow != -1)
    return !bound.perRow;
  // A count in memory may be too large to multiply. No grid has as many groups as this leaves it.
  for (const Poly::Part &part : bound.rest.parts())
    if (part.coefficient == -groups && part.monomial.size() == 1 &&
        part.monomial.front()->is(Opcode::BlockId)) {
      Terms &terms = algebra.terms;
      Poly passed(part.monomial, groups);
      Expr count = terms.binary(Opcode::SMin, algebra.toTerm(bound.rest + passed + 1),
                                terms.constant(groups * Algebra::gridLimit));
      count = terms.binary(Opcode::SMax, count, terms.constant(0));
      bound.rest = (algebra.congruent(count) - passed) * size - 1;
      return true;
    }
  return false;
}

static bool isOnePlace(Algebra &algebra, ArrayRef<Access> reads) {
  return llvm::all_of(reads, [&](const Access &read) {
    return read.defined && read.defined->isConst(1) && read.enabled == reads.front().enabled &&
           read.place(algebra) == reads.front().place(algebra);
  });
}

/// All groups read the same number, as all tokens do the sink of a head.
static Placement placeShared(Algebra &algebra, ArrayRef<Access> reads) {
  Placement one = placeOne(algebra, reads.front(), reads.front().source->width / 8);
  one.rows = reads.size();
  one.witnesses.insert(reads.front().source->origin);
  return one;
}

static std::optional<Placement> placeInOrder(Algebra &algebra, ArrayRef<Access> accesses,
                                             ArrayRef<Poly> places, ArrayRef<size_t> order,
                                             unsigned width, RowPlacer placeRows) {
  unsigned rows = order.size() / width, size = 2;
  auto startOf = [&](size_t row) { return places[order[row * width]]; };
  Poly stride = startOf(1) - startOf(0);
  while (size < rows && startOf(size) - startOf(size - 1) == stride)
    ++size;
  if (size == rows || rows % size || stride.uses() & UsesDevice)
    return std::nullopt;

  std::optional<Placement> whole;
  for (unsigned member = 0; member < size; ++member) {
    std::vector<Access> some;
    for (auto [position, i] : llvm::enumerate(order))
      if (position / width % size == member)
        some.push_back(accesses[i]);
    Placement own =
        width == 1 && isOnePlace(algebra, some) ? placeShared(algebra, some) : placeRows(some);
    whole = whole.value_or(own);
    if (!llvm::is_sorted(own.positions) || own.lookup || own.stride != whole->stride ||
        own.origin != whole->origin + stride * member || own.rowSide != whole->rowSide ||
        own.columnSide != whole->columnSide || own.zeroOutside != whole->zeroOutside)
      return std::nullopt;
    whole->padsWithZeros &= own.padsWithZeros;
    whole->witnesses.insert(own.witnesses.begin(), own.witnesses.end());
  }
  Placement all = std::move(whole).value();
  if (all.stride.uses() & UsesDevice || all.rowSide.group > 1)
    return std::nullopt;
  for (std::vector<Affine> *bounds : {&all.rowSide.area.inequalities, &all.rowSide.grouped})
    for (Affine &bound : *bounds)
      if (!spreadOverRows(algebra, bound, all.rows, size))
        return std::nullopt;
  all.groups = {size, std::exchange(all.stride, stride)};
  all.rows = rows;
  all.positions.resize(order.size());
  for (auto [position, i] : llvm::enumerate(order))
    all.positions[i] = position;
  // The blocks step through the groups.
  Poly first = rowNumber(all);
  bool steps = llvm::any_of(first.parts(), [&](const Poly::Part &part) {
    return part.coefficient == rows && part.monomial.front()->is(Opcode::BlockId);
  });
  return steps || all.groups->stride == 0 ? std::optional(all) : std::nullopt;
}

Placement recovery::placeInGroups(Algebra &algebra, ArrayRef<Access> accesses, unsigned width,
                                  bool areOrdered, Expr given, RowPlacer placeRows) {
  try {
    return placeRows(accesses);
  } catch (const Decline &) {
    auto isIndex = [](const Access &one) {
      return !(one.address->uses & (UsesData | UsesUndefined));
    };
    if (accesses.size() % width || accesses.size() / width < 4 || !llvm::all_of(accesses, isIndex))
      throw;
    auto places =
        llvm::map_to_vector(accesses, [&](const Access &one) { return one.place(algebra); });
    // A block that has a first group at all doesn't test that group's bound again.
    std::vector<Access> bounded = accesses;
    auto isTested = [](const Access &one) { return !one.enabled->isConst(1); };
    if (llvm::any_of(accesses, isTested))
      for (Access &one : bounded)
        one.enabled = isTested(one) ? one.enabled : given;
    for (const auto &order :
         areOrdered ? std::vector{llvm::to_vector(llvm::seq(places.size()))} : ordersOf(places))
      try {
        if (auto found = placeInOrder(algebra, bounded, places, order, width, placeRows))
          return *found;
      } catch (const Decline &) {
        continue;
      }
    throw;
  }
}
