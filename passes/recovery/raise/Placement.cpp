#include "passes/recovery/raise/Placement.h"

#include "passes/recovery/symbolic/Rewrite.h"
#include "llvm/ADT/SmallVectorExtras.h"

#include <numeric>

using namespace resass;
using namespace resass::recovery;
using llvm::ArrayRef;

/// The load that was written last, over what shared memory held before.
static Expr newestLoad(Expr element) {
  if (!element->is(Opcode::Select))
    return element->is(Opcode::Load) ? element : nullptr;
  Expr a = newestLoad(element->arg(1)), b = newestLoad(element->arg(2));
  if (!a || !b)
    return a ? a : b;
  if (element->arg(1) == a && element->arg(2) == b)
    return a->arg(0)->id > b->arg(0)->id ? a : b;
  return element->arg(1) == a ? a : b;
}

Access recovery::readOf(Terms &terms, Expr element, const std::string &what) {
  Expr load = newestLoad(element);
  if (!load) {
    Expr unwritten = element->uses & UsesData ? nullptr : findFirst(element, Opcode::Undefined);
    declineAt(unwritten ? unwritten : element, "irregular-element",
              "An element of " + what + " is not read from global memory.");
  }
  Access access{load->arg(0), static_cast<uint32_t>(load->value), load->arg(1), load,
                terms.truth(true)};
  if (element == load)
    return access;
  Expr arrives = whenItGives(terms, element, [&](Expr arm) { return arm == load; });
  if (!isTautology(terms.either(terms.negation(access.enabled), arrives)))
    declineAt(element, "irregular-condition", "An element of " + what + " is read, then dropped.");
  access.defined =
      whenItGives(terms, element, [&](Expr arm) { return arm == load || arm->isConst(0); });
  return access;
}

namespace {
/// An address relative to another: `scale * unit + bytes`, for the one monomial `unit`.
struct Displacement {
  int64_t scale, bytes;
  auto operator<=>(const Displacement &) const = default;
  Displacement operator-(Displacement other) const {
    return {scale - other.scale, bytes - other.bytes};
  }
};
} // namespace

/// Sets the origin, the stride and the positions.
static void fitLattice(Algebra &algebra, ArrayRef<Access> accesses, Placement &placement,
                       llvm::function_ref<void(size_t)> reject) {
  // Rows differ by multiples of one monomial, or by constants alone.
  auto addressOf = [&](size_t i) -> const Poly & { return algebra.address(accesses[i].address); };
  llvm::DenseMap<Expr, size_t> numbers;
  std::vector<size_t> samples;
  for (auto [i, access] : llvm::enumerate(accesses)) {
    if (access.address->uses & (UsesData | UsesUndefined))
      reject(i);
    if (numbers.try_emplace(access.address, samples.size()).second)
      samples.push_back(i);
  }
  std::vector<Monomial> units;
  for (size_t i = 1; i < samples.size(); ++i) {
    Poly step = addressOf(samples[i]) - addressOf(samples[i - 1]);
    if (step.parts().size() == 1)
      units.push_back(step.parts().front().monomial);
  }
  Monomial unit = units.empty() ? Monomial() : units[mostCommon<Monomial>(units)];
  std::vector<Poly> commons;
  for (size_t sample : samples) {
    const Poly &address = addressOf(sample);
    commons.push_back((address - Poly(unit, address.coefficient(unit))).withoutConstant());
  }
  const Poly &common = commons[mostCommon<Poly>(commons)];
  for (auto [sample, own] : llvm::zip(samples, commons))
    if (own != common)
      reject(sample);

  std::vector<Displacement> places;
  for (auto [i, access] : llvm::enumerate(accesses))
    places.push_back({unit.empty() ? 0 : addressOf(i).coefficient(unit),
                      addressOf(i).constant() + access.offset});
  std::vector<size_t> order(accesses.size());
  std::iota(order.begin(), order.end(), 0);
  llvm::stable_sort(order, [&](size_t a, size_t b) { return places[a] < places[b]; });

  // A few stray elements shift the sorted order, so the pattern comes from the majority.
  unsigned width = placement.width;
  std::vector<Displacement> steps;
  for (size_t n = width; n < order.size(); ++n)
    steps.push_back(places[order[n]] - places[order[n - width]]);
  Displacement stride = steps.empty() ? Displacement{} : steps[mostCommon<Displacement>(steps)];
  if (stride.scale ? stride.bytes != 0 : stride.bytes < width * placement.bytes)
    reject(order.front());
  std::vector<Displacement> origins;
  for (auto [n, i] : llvm::enumerate(order)) {
    auto row = static_cast<int64_t>(n / width), column = static_cast<int64_t>(n % width);
    origins.push_back(places[i] - Displacement{row * stride.scale,
                                               row * stride.bytes + column * placement.bytes});
  }
  Displacement origin = origins[mostCommon<Displacement>(origins)];

  for (auto [i, own] : llvm::enumerate(places)) {
    Displacement rest = own - origin;
    int64_t row = stride.scale ? rest.scale / stride.scale : rest.bytes / stride.bytes;
    rest = rest - Displacement{row * stride.scale, row * stride.bytes};
    int64_t column = rest.bytes / placement.bytes, position = row * width + column;
    if (rest.scale || rest.bytes % placement.bytes || column < 0 || column >= width || row < 0 ||
        row >= placement.rows)
      reject(i);
    placement.positions.push_back(position);
  }
  placement.origin = common + Poly(unit, origin.scale) + origin.bytes;
  placement.stride = Poly(unit, stride.scale) + stride.bytes;
}

/// Adds a bound on the number of a group, and the same bound on the number of an element.
static void addBound(Algebra &algebra, Side &side, int64_t slope, const Poly &rest, Expr source) {
  side.grouped.push_back({slope, 0, rest});
  if (side.group == 1)
    return side.area.inequalities.push_back({slope, 0, rest});
  if (!llvm::isPowerOf2_64(std::abs(slope)))
    declineAt(source, "irregular-condition", "A bound cuts through the vectors that are accessed.");
  Terms &terms = algebra.terms;
  Expr groups = terms.binary(Opcode::AShr, algebra.toTerm(rest),
                             terms.constant(llvm::Log2_64(std::abs(slope))));
  side.area.inequalities.push_back(
      {slope > 0 ? 1 : -1, 0,
       algebra.congruent(groups) * side.group + (slope > 0 ? 0 : int64_t{side.group} - 1)});
}

/// Sets which rows and columns are accessed.
static void bound(Algebra &algebra, ArrayRef<Access> accesses, Placement &placement,
                  const std::string &what) {
  Terms &terms = algebra.terms;
  std::vector<const Access *> grid(accesses.size());
  for (auto [access, position] : llvm::zip(accesses, placement.positions))
    grid[position] = &access;
  if (unsigned last = 16 / placement.bytes - 1; last < placement.width)
    placement.isAligned =
        grid[last]->address == grid[0]->address && grid[last]->offset == last * placement.bytes;
  // A vector access has one condition for several elements.
  bool isVector = placement.width == 1;
  unsigned group = isVector ? placement.rows : placement.width;
  for (size_t i = 1; i < grid.size(); ++i)
    if (grid[i]->enabled != grid[i - 1]->enabled)
      group = std::gcd<size_t>(group, i);
  (isVector ? placement.rowSide : placement.columnSide).group = group;
  std::vector<Expr> conditions, sources;
  std::set<Expr, ById> definitions;
  for (size_t i = 0; i < grid.size(); i += group) {
    conditions.push_back(grid[i]->enabled);
    sources.push_back(grid[i]->source);
    Expr rowIsRead = grid[i - i % placement.width]->enabled;
    for (const Access *access : ArrayRef(grid).slice(i, group))
      if (access->defined && !access->defined->isConst(1)) {
        placement.padsWithZeros &=
            isTautology(terms.either(terms.negation(rowIsRead), access->defined));
        definitions.insert(access->defined);
      }
  }
  std::erase_if(definitions, isTautology);
  constexpr size_t mostDefinitions = 4;
  placement.zeroOutside = terms.truth(definitions.size() <= mostDefinitions);
  for (Expr defined : definitions)
    placement.zeroOutside = terms.both(placement.zeroOutside, defined);

  Area area = fitArea(algebra, conditions, isVector ? 1 : placement.width / group, sources,
                      rowNumber(placement), "the accesses to " + what);
  placement.rowSide.area.others = placement.columnSide.area.others = area.others;
  for (const Affine &inequality : area.inequalities) {
    if (inequality.perRow && inequality.perColumn)
      declineAt(placement.source, "irregular-condition",
                "The accessed part of " + what + " is not a rectangle.");
    if (inequality.perRow || inequality.perColumn) {
      addBound(algebra, inequality.perRow ? placement.rowSide : placement.columnSide,
               inequality.perRow + inequality.perColumn, inequality.rest, placement.source);
      continue;
    }
    placement.rowSide.area.inequalities.push_back(inequality);
    placement.columnSide.area.inequalities.push_back(inequality);
  }
}

[[noreturn]] static void declineStray(const Access &access, const std::string &what) {
  declineAt(access.source, "irregular-address",
            "This access to " + what + " doesn't fit the rows and columns of the others.");
}

Placement recovery::arrange(Algebra &algebra, ArrayRef<Access> accesses, unsigned width,
                            unsigned bytes, const std::string &what) {
  Placement placement{.rows = static_cast<unsigned>((accesses.size() + width - 1) / width),
                      .width = width,
                      .bytes = bytes,
                      .source = accesses.front().source,
                      .firstAddress = accesses.front().address};
  fitLattice(algebra, accesses, placement, [&](size_t i) { declineStray(accesses[i], what); });
  return placement;
}

Placement recovery::place(Algebra &algebra, ArrayRef<Access> accesses, unsigned width,
                          unsigned bytes, const std::string &what,
                          llvm::function_ref<void(const Placement &)> checkOrder) {
  Placement placement = arrange(algebra, accesses, width, bytes, what);
  if (checkOrder)
    checkOrder(placement);
  std::vector<bool> taken(placement.rows * width);
  for (auto [i, position] : llvm::enumerate(placement.positions)) {
    if (taken[position])
      declineStray(accesses[i], what);
    taken[position] = true;
  }
  if (accesses.size() % width)
    declineAt(placement.source, "irregular-address", "Some elements of " + what + " are missing.");
  bound(algebra, accesses, placement, what);
  for (const Access &access : accesses)
    placement.witnesses.insert(access.source->origin);
  return placement;
}

Placement recovery::placeRepeated(Algebra &algebra, ArrayRef<Access> accesses, unsigned repeats,
                                  unsigned bytes, const std::string &what) {
  std::vector<Access> firsts;
  for (size_t i = 0; i < accesses.size(); i += repeats)
    firsts.push_back(accesses[i]);
  Placement vector = arrange(algebra, firsts, 1, bytes, what), matrix = vector;
  for (auto [i, position] : llvm::enumerate(vector.positions))
    if (position != i)
      declineStray(firsts[i], what);
  matrix.width = repeats;
  matrix.positions.resize(accesses.size());
  std::iota(matrix.positions.begin(), matrix.positions.end(), 0);
  bound(algebra, accesses, matrix, what);
  matrix.width = 1;
  matrix.positions = vector.positions;
  for (const Access &access : accesses)
    matrix.witnesses.insert(access.source->origin);
  return matrix;
}

Poly::Part recovery::hostFactorOf(const Poly &poly) {
  Poly::Part factor{{}, 0};
  for (const Poly::Part &part : poly.parts())
    factor.coefficient = std::gcd(factor.coefficient, part.coefficient);
  for (Expr atom : poly.parts().front().monomial) {
    Monomial more = factor.monomial;
    more.push_back(atom);
    if (!(atom->uses & UsesDevice) && llvm::all_of(poly.parts(), [&](const Poly::Part &part) {
          return part.monomial.over(more).has_value();
        }))
      factor.monomial = more;
  }
  return factor;
}

Poly recovery::rowNumber(const Placement &placement) {
  if (const std::optional<RowGroups> &groups = placement.groups)
    return groups->stride == 0
               ? 0
               : rowNumber({.origin = placement.origin, .stride = groups->stride}) * groups->size;
  const Poly &stride = placement.stride;
  Monomial unit = stride.isConstant() ? Monomial() : stride.parts().front().monomial;
  int64_t scale = stride.coefficient(unit);
  Poly number =
      stride.isConstant() ? llvm::divideFloorSigned(placement.origin.constant(), scale) : 0;
  for (const Poly::Part &part : placement.origin.parts())
    if (std::optional<Monomial> rest = part.monomial.over(unit))
      if (part.coefficient % scale == 0 &&
          llvm::none_of(*rest, [](Expr atom) { return atom->width == 64; }))
        number += Poly(*rest, part.coefficient / scale);
  return number;
}

Placement recovery::placeOne(Algebra &algebra, const Access &read, unsigned bytes) {
  Placement placement{.origin = read.place(algebra),
                      .stride = bytes,
                      .rows = 1,
                      .width = 1,
                      .bytes = bytes,
                      .positions = {0},
                      .source = read.source,
                      .firstAddress = read.address};
  bound(algebra, read, placement, "a number");
  placement.stride = 0;
  return placement;
}
