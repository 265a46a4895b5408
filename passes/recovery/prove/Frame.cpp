#include "passes/recovery/prove/Frame.h"

#include "passes/recovery/symbolic/Rewrite.h"

#include <numeric>

using namespace resass;
using namespace resass::recovery;

Frame::Frame(Algebra &algebra, Solver &solver, const Grid &grid, const Placement &output,
             Roles roles, std::array<Expr, 2> blocks)
    : algebra(algebra), terms(algebra.terms), solver(solver), roles(roles),
      inBlock(terms.truth(true)), grid(grid) {
  for (auto [role, block, size] : llvm::zip(roles, blocks, std::array{output.rows, output.width})) {
    if (!isParallel(role))
      continue;
    Parallel &axis = parallel[role == Axis::Column];
    axis = {block, size, terms.argument(role == Axis::Row ? Argument::Row : Argument::Column),
            block ? Poly::atom(block) * size : 0};
    axis.local = Poly::atom(axis.position) - axis.first;
    Expr local = algebra.toTerm(axis.local);
    Expr inTile =
        terms.both(terms.less(terms.constant(-1), local), terms.less(local, terms.constant(size)));
    inBlock = terms.both(inBlock,
                         block ? terms.both(terms.less(block, blocksAlong(role)), inTile) : inTile);
  }
}

Expr Frame::blocksAlong(Axis axis) const {
  Expr block = (*this)[axis].block;
  return block ? terms.leaf(Opcode::GridDim, block->value) : terms.constant(1);
}

Expr Frame::absolute(Expr function, Roles own, const Poly &firstKey) const {
  Expr row = terms.argument(Argument::Row), key = terms.argument(Argument::Key);
  Rewriter shift(terms, [&](Expr part) -> Expr {
    if (part == row || part == key) {
      Axis role = own[part == key];
      return algebra.toTerm(isParallel(role) ? (*this)[role].local : Poly::atom(key) - firstKey);
    }
    if (part->is(Opcode::IToF) && part->arg(0)->width == 32)
      return terms.remake(part, algebra.canonical(shift(part->arg(0))));
    if (part->is(Opcode::LShr) && part->arg(1)->uses & UsesArgument && part->width == 32)
      return terms.remake(part, {shift(part->arg(0)), algebra.canonical(shift(part->arg(1)))});
    return part->uses & UsesArgument ? nullptr : part;
  });
  return shift(function);
}

bool Frame::isIndependent(uint16_t uses) const {
  uint16_t varying = UsesIteration;
  for (const Parallel &axis : parallel)
    varying |= axis.block ? axis.block->uses : 0;
  return !(uses & varying);
}

void Frame::requireIndependent(uint16_t uses, Expr source, const char *cause,
                               const std::string &sentence) const {
  if (!isIndependent(uses))
    throw DependsOnTile(cause, sentence, source->origin);
}

void Frame::describe(TileProgram &program) const {
  bool isOwn = grid.condition || llvm::any_of(parallel, [](const Parallel &axis) {
                 return axis.size && !axis.block;
               });
  // Among a kernel's planes, the last axis advances fastest.
  if (isOwn)
    program.grid.assign(grid.axes.rbegin(), grid.axes.rend());
  auto describeAxis = [&](const Parallel &axis) -> TileProgram::Parallel {
    if (!axis.block) {
      program.grid.push_back({nullptr, terms.constant(1)});
      return {unsigned(program.grid.size() - 1), std::bit_ceil(axis.size), nullptr};
    }
    if (!isOwn)
      return {unsigned(axis.block->value), axis.size, axis.block};
    auto found = std::ranges::find(program.grid, axis.block, &GridAxis::block);
    return {unsigned(found - program.grid.begin()), axis.size, axis.block};
  };
  program.rows = describeAxis(parallel[0]);
  if (parallel[1].size)
    program.columns = describeAxis(parallel[1]);
  if (grid.condition)
    program.guards.push_back(
        {"grid-shape", "the grid has one block for each tile that it counts", grid.condition});
}

Expr recovery::wholeColumns(Algebra &algebra, const Placement &placement, const std::string &what) {
  Terms &terms = algebra.terms;
  const Side &side = placement.columnSide;
  if (side.grouped.empty())
    return nullptr;
  const Affine &bound = side.grouped.front();
  if (side.grouped.size() > 1 || bound.perRow > 0 || bound.rest.uses() & UsesDevice)
    declineAt(placement.source, "irregular-condition",
              "The accessed part of " + what + " is not a rectangle known at launch.");
  Expr groups = countWithin(algebra, bound.rest, -bound.perRow);
  return terms.binary(Opcode::SMin, terms.constant(placement.width),
                      terms.binary(Opcode::Mul, groups, terms.constant(side.group)));
}

uint16_t View::uses() const {
  uint16_t all = base.uses() | offset.uses() | stride.uses() | (paging ? paging->table.uses() : 0);
  for (const Dimension &dimension : outer)
    all |= dimension.index.uses() | dimension.stride.uses();
  return all;
}

/// A remainder `n - q d` is one index, although `d` is known to the host. Apart, `-q` would be a
/// negative coordinate.
static void joinRemainders(std::map<Monomial, Poly> &indices) {
  std::erase_if(indices, [&](const auto &subtracted) {
    const auto &[stride, index] = subtracted;
    if (llvm::any_of(index.parts(), [](const Poly::Part &part) { return part.coefficient > 0; }))
      return false;
    for (auto &[smaller, other] : llvm::reverse(indices))
      if (std::optional<Monomial> divisor = stride.over(smaller);
          divisor && divisor->size() == 1 && divisor->front()->width == 32) {
        other += index * Poly(*divisor, 1);
        return true;
      }
    return false;
  });
}

/// The copy engine wants coordinates from the device, and all else from the host.
static void splitAddress(View &view, const Poly &address, Expr source, const std::string &what) {
  view.base = address.constant();
  std::map<Monomial, Poly> indices;
  bool wraps = false;
  for (const Poly::Part &part : address.parts()) {
    Monomial host, device;
    for (Expr atom : part.monomial)
      (atom->uses & UsesDevice || atom->width == 1 ? device : host).push_back(atom);
    wraps |= part.coefficient % (int64_t{1} << 32) == 0 ||
             llvm::any_of(device, [](Expr atom) { return atom->width == 64; });
    // Constant strides may be too far apart for one index.
    if (!(device.uses() & UsesDevice))
      view.base += Poly(part.monomial, part.coefficient);
    else if (host.empty() && !view.width)
      view.outer.push_back({Poly(device, 1), part.coefficient});
    else
      indices[host] += Poly(device, part.coefficient);
  }
  if (wraps || view.stride.uses() & UsesDevice)
    declineAt(source, "irregular-address",
              "The address of " + what + " is not a pointer plus indices times strides.");
  joinRemainders(indices);
  for (const auto &[host, scaled] : indices) {
    int64_t factor = 0;
    for (const Poly::Part &part : scaled.parts())
      factor = std::gcd(factor, part.coefficient);
    view.outer.push_back({*scaled.over(factor), Poly(host, factor)});
  }
}

/// A word's address may be spelled with positions that cancel, as a grouped order leaves them.
static Poly withPlainWords(Algebra &algebra, const Poly &address) {
  return address.substitute([&](Expr atom) {
    if (!atom->is(Opcode::Load))
      return Poly::atom(atom);
    Expr place = algebra.toTerm(algebra.address(atom->arg(0)), 64);
    bool cancels = atom->arg(0)->uses & ~place->uses & UsesBlock;
    return Poly::atom(cancels ? algebra.terms.remake(atom, {place, atom->arg(1)}) : atom);
  });
}

void Frame::lookUp(View &view, const Placement &placement, Axis axis,
                   const std::string &what) const {
  uint16_t uses = placement.lookup->line->uses | placement.lookup->isPresent->uses;
  if (!isParallel(axis) || !parallel[1].size)
    declineAt(placement.source, "irregular-address",
              "The rows of " + what + " are looked up in a table, outside a matrix product.");
  Expr block = (*this)[axis].block;
  requireIndependent(block ? uses & ~block->uses : uses, placement.source, "irregular-address",
                     "The table for " + what + " depends on more than the row.");
  auto plain = Rewriter::bottomUp(terms, [&](Expr part) {
    return part->is(Opcode::Add) && part->uses & UsesArgument ? algebra.canonical(part) : part;
  });
  view.line = plain(absolute(placement.lookup->line, {axis, axis}));
  view.isPresent = plain(absolute(placement.lookup->isPresent, {axis, axis}));
}

View Frame::viewOf(const Placement &placement, const Reference &like, const Poly &firstKey,
                   const std::string &what) const {
  llvm::ArrayRef<Axis> axes = like.axes;
  auto startOf = [&](Axis axis) {
    return isParallel(axis)    ? (*this)[axis].first.over(like.repeatsAlong(axis)).value()
           : axis == Axis::Key ? firstKey
                               : Poly(0);
  };
  View view{.stride = placement.stride, .width = placement.width, .bytes = placement.bytes};
  Poly firstRow = placement.lookup ? placement.lookup->first : startOf(axes.front());
  Poly rest = placement.origin - firstRow * placement.stride;
  if (placement.lookup)
    lookUp(view, placement, axes.front(), what);
  if (const std::optional<RowGroups> &groups = placement.groups) {
    if (axes.front() != Axis::Row || like.repeatsAlong(Axis::Row) > 1)
      declineAt(placement.source, "irregular-address",
                "The keys of " + what + " come in groups that no table lists.");
    rest = placement.origin - firstRow.over(groups->size).value() * groups->stride;
    // Each group is a page, whose number needs no table.
    Expr size = terms.constant(groups->size);
    view.paging = {.size = size, .stride = groups->stride};
    view.line =
        terms.make(Opcode::SExt, 64, terms.binary(Opcode::SDiv, (*this)[Axis::Row].position, size));
    view.isPresent = terms.truth(true);
  }
  if (pages && pages->isPaged(rest)) {
    if (axes != llvm::ArrayRef{Axis::Key, Axis::Feature})
      declineAt(placement.source, "irregular-address",
                "The pages of " + what + " don't hold a row of features for each key.");
    view.paging = pages->take(rest, placement);
  }
  if (axes.back() != Axis::Feature)
    rest = withPlainWords(algebra, rest);
  if (axes.size() == 1) {
    view.base = rest;
  } else if (axes.back() != Axis::Feature) {
    view.width = 0;
    splitAddress(view, rest - startOf(axes.back()) * placement.bytes, placement.source, what);
  } else {
    view.columns = wholeColumns(algebra, placement, what);
    // The tensor cores take 16 features at a time.
    if (view.width % 16) {
      view.columns = view.columns ? view.columns : terms.constant(view.width);
      view.width = llvm::alignTo(view.width, 16);
    }
    Poly rows = view.paging ? 0 : rowNumber(placement) - startOf(axes.front());
    for (const Poly::Part &part : rows.parts())
      if (part.monomial.uses() & UsesDevice)
        view.offset += Poly(part.monomial, part.coefficient);
    splitAddress(view, rest - view.offset * placement.stride, placement.source, what);
    view.isAligned =
        placement.isAligned && llvm::any_of(view.outer, [](const View::Dimension &each) {
          return each.index.uses() & UsesLoad;
        });
  }
  requireIndependent(view.uses(), placement.source, "irregular-address",
                     "The address of " + what + " depends on the tile in more than its position.");
  return view;
}
