// The rule for loads: every element is read from its own place on one lattice.

#include "passes/recovery/raise/Lookups.h"
#include "passes/recovery/raise/Raiser.h"
#include "passes/recovery/raise/RowGroups.h"
#include "llvm/ADT/Sequence.h"

using namespace resass;
using namespace resass::recovery;

bool recovery::isRead(Expr term) {
  if (!term->is(Opcode::Select) || term->uses & UsesData)
    return term->is(Opcode::Load);
  llvm::SmallVector<Expr> arms = armsOf(term);
  auto isLoad = [](Expr arm) { return arm->is(Opcode::Load); };
  return llvm::any_of(arms, isLoad) && llvm::all_of(arms, [&](Expr arm) {
           return isLoad(arm) || arm->is(Opcode::Const) || arm->uses & UsesUndefined;
         });
}

Expr Raiser::identityOf(Expr read) {
  if (read->is(Opcode::Select) && read->arg(2)->isConst(0) && read->arg(1)->is(Opcode::Load) &&
      read->arg(1)->arg(1) == read->arg(0))
    return identityOf(read->arg(1));
  if (read->is(Opcode::Select))
    return terms.select(read->arg(0), identityOf(read->arg(1)), identityOf(read->arg(2)));
  if (!read->is(Opcode::Load))
    return read;
  const Poly &address = algebra.address(read->arg(0));
  Expr &base = bases[read->arg(0)];
  base = base ? base : algebra.toTerm(address.withoutConstant(), 64);
  return terms.make(Opcode::List, read->width, {base, read->arg(1)},
                    read->value + address.constant());
}

/// How many neighbours along `axis` share their term, throughout the matrix.
static unsigned repeatsAlong(const Matrix &elements, unsigned axis) {
  size_t step = axis ? 1 : elements.width;
  unsigned repeats = 1;
  for (unsigned size = axis ? elements.width : elements.rows(); size % (2 * repeats) == 0;
       repeats *= 2)
    for (size_t i = 0; i < elements.elements.size(); ++i)
      if ((i / step % size) & repeats &&
          elements.elements[i] != elements.elements[i - repeats * step])
        return repeats;
  return repeats;
}

/// An epilogue may read a vector's element again for each row or column, only if that is stored.
bool Raiser::placeAsVector(Tile &tile, const char *what) {
  for (bool isTransposed : {false, true}) {
    if (tile.terms.width == 1 || tile.terms.rows() == 1)
      break;
    Matrix lines = isTransposed ? tile.terms.transposed() : tile.terms;
    std::vector<Access> reads;
    for (Expr element : lines.elements) {
      Access read = readOf(terms, element, what);
      if (size_t column = reads.size() % lines.width;
          column && read.place(algebra) != reads[reads.size() - column].place(algebra))
        break;
      reads.push_back(read);
    }
    if (reads.size() < lines.elements.size())
      continue;
    tile.isTransposed = isTransposed;
    tile.placement = placeRepeated(algebra, reads, lines.width, reads[0].source->width / 8, what);
    tile.witnesses = tile.placement.witnesses;
    return true;
  }
  return false;
}

const Tile &Raiser::raiseLoad(const Matrix &elements, const Demand &demand) {
  Expr specimen = *llvm::find_if(elements.elements, std::identity());
  if (llvm::is_contained(elements.elements, nullptr))
    declineAt(specimen, "irregular-element",
              std::string("Only some elements of ") + demand.what + " are read from memory.");
  Tile &tile = add(Tile::Kind::Load, elements);
  if (demand.stored[0] && demand.stored[1] && placeAsVector(tile, demand.what))
    return tile;
  Matrix identities = elements;
  for (Expr &element : identities.elements)
    element = identityOf(element);
  tile.repeats = {repeatsAlong(identities, 0), repeatsAlong(identities, 1)};
  std::array sizes = {elements.rows() / tile.repeats[0], elements.width / tile.repeats[1]};

  std::vector<Access> reads;
  std::array<bool, 2> wraps{demand.hasLostWraps && sizes[0] > 1};
  // The elements of a vector share their address, and so what becomes of it. The first of them
  // is stored whenever a later one is.
  llvm::DenseMap<std::tuple<Expr, Expr, unsigned>, std::pair<Expr, Expr>> plain;
  for (unsigned i = 0; i < sizes[0] * sizes[1]; ++i) {
    std::array place = {i / sizes[1] * tile.repeats[0], i % sizes[1] * tile.repeats[1]};
    Access &read = reads.emplace_back(readOf(terms, elements.at(place[0], place[1]), demand.what));
    for (unsigned axis : {0, 1}) {
      if (!demand.stored[axis] || demand.stored[axis]->grouped.empty() || sizes[axis] == 1)
        continue;
      auto [entry, isNew] = plain.try_emplace({read.address, read.enabled, axis});
      if (isNew) {
        wraps[axis] |= dropWraps(read, *demand.stored[axis], place[axis]);
        entry->second = {read.address, read.enabled};
      }
      std::tie(read.address, read.enabled) = entry->second;
    }
  }

  unsigned bytes = specimen->width / 8;
  auto adjacentPairs = [&](size_t distance) {
    constexpr size_t samples = 16;
    return llvm::count_if(llvm::seq(std::min(samples, reads.size() - distance)), [&](size_t i) {
      return reads[i + distance].place(algebra) - reads[i].place(algebra) == bytes;
    });
  };
  bool isVector = sizes[0] == 1 || sizes[1] == 1;
  tile.isTransposed = isVector ? sizes[0] == 1 : adjacentPairs(sizes[1]) > adjacentPairs(1);
  auto checkOrder = [&](const Placement &found) {
    for (auto [i, position] : llvm::enumerate(found.positions)) {
      size_t row = i / sizes[1], column = i % sizes[1];
      if (position != (tile.isTransposed ? column * sizes[0] + row : i))
        declineAt(demand.deliverers ? demand.deliverers->at(row, column) : reads[i].source,
                  demand.deliverers ? "irregular-product" : "irregular-address",
                  std::string("An element of ") + demand.what +
                      " comes from the wrong row or column.");
    }
  };
  auto placeRows = [&](llvm::ArrayRef<Access> all) {
    return place(algebra, all, sizes[!tile.isTransposed], bytes, demand.what, checkOrder);
  };
  auto placeTable = [&](llvm::ArrayRef<Expr> words) {
    return raiseLoad({words, 1}, {{demand.stored[tile.isTransposed]}, true, "a table of rows"})
        .placement;
  };
  if (kind <= Factors::Updated)
    tile.placement = placeThroughTables(algebra, reads, placeTable, placeRows);
  else if (kind == Factors::Softmax && !tile.isTransposed)
    tile.placement = placeInGroups(algebra, reads, sizes[1], /*areOrdered=*/true,
                                   execution.whileStoring(terms), placeRows);
  else
    tile.placement = placeRows(reads);
  tile.witnesses = tile.placement.witnesses;
  for (unsigned axis : {0, 1})
    // Only sums of products take packed tensors, and they read none beyond the output.
    if (wraps[axis] && tile.repeats[axis] == 1) {
      Side &side = axis == tile.isTransposed ? tile.placement.rowSide : tile.placement.columnSide;
      llvm::append_range(side.area.inequalities, demand.stored[axis]->area.varying().inequalities);
    }
  return tile;
}
