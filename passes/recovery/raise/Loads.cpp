// The rule for loads: every element is read from its own place on one lattice.

#include "passes/recovery/raise/Lookups.h"
#include "passes/recovery/raise/Raiser.h"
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

/// Many kernels keep the rows beyond their output in bounds by a remainder or a clamp, and not by a
/// mask. For a row that is stored, that changes nothing. Returns whether there was one.
bool Raiser::dropWraps(Access &access, const Side &stored, unsigned position) {
  auto isBelow = [&](Expr index, const Poly &limit) {
    Poly room = limit - algebra.congruent(index) - 1;
    return llvm::any_of(stored.grouped, [&](const Affine &bound) {
      Poly more = (room - bound.at(position / stored.group, 0)).asWord();
      return more.isConstant() && more.constant() >= 0 && algebra.fitsWord(limit * 8);
    });
  };
  auto decided = [&](Expr test) -> Expr {
    if (!test->is(Opcode::SLt) || test->arg(0)->width != 32)
      return nullptr;
    if (isBelow(test->arg(0), algebra.congruent(test->arg(1))))
      return terms.truth(true);
    return isBelow(test->arg(1), algebra.congruent(test->arg(0)) + 1) ? terms.truth(false)
                                                                      : nullptr;
  };
  auto unwrapped = [&](Expr atom) -> Expr {
    if (atom->is(Opcode::SMin))
      for (unsigned i : {0, 1})
        if (isBelow(atom->arg(i), algebra.congruent(atom->arg(1 - i)) + 1))
          return atom->arg(i);
    if (!atom->is(Opcode::Select))
      return nullptr;
    auto [entry, isNew] = divisions.try_emplace(atom);
    if (isNew)
      entry->second = divisionOf(algebra, atom);
    if (std::optional<Division> division = entry->second) {
      if (!isBelow(division->dividend, algebra.congruent(division->divisor)))
        return nullptr;
      if (algebra.range(algebra.congruent(division->dividend)).low < 0)
        algebra.assumeNoWrap();
      return division->isRemainder ? division->dividend : terms.constant(0);
    }
    Expr outcome = decided(atom->arg(0));
    return outcome ? atom->arg(outcome->value ? 1 : 2) : nullptr;
  };
  bool changes = false;
  std::function<Poly(Expr)> withoutWraps = [&](Expr atom) {
    if (atom->is(Opcode::High) && atom->conditions) {
      Poly whole = algebra.congruent(atom->arg(0)).substitute(withoutWraps);
      return algebra.congruent(terms.remake(atom, algebra.toTerm(whole, 64)));
    }
    // The halves of a wide index are selected apart, and the address has their condition.
    if (Expr outcome = atom->width == 1 ? decided(atom) : nullptr) {
      changes = true;
      return Poly(static_cast<int64_t>(outcome->value));
    }
    Expr plain = atom->width == 32 && atom->count ? unwrapped(atom) : nullptr;
    changes |= plain != nullptr;
    if (plain)
      access.enabled = replace(terms, access.enabled, atom, plain);
    return plain ? algebra.congruent(plain) : Poly::atom(atom);
  };
  Poly address = algebra.address(access.address).substitute(withoutWraps);
  if (changes)
    access.address = algebra.toTerm(address, 64);
  return changes;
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
  std::array<bool, 2> wraps{};
  // The elements of a vector share their address, and so what becomes of it. The first of them
  // is stored whenever a later one is.
  llvm::DenseMap<std::tuple<Expr, Expr, unsigned>, std::pair<Expr, Expr>> unwrapped;
  for (unsigned i = 0; i < sizes[0] * sizes[1]; ++i) {
    std::array place = {i / sizes[1] * tile.repeats[0], i % sizes[1] * tile.repeats[1]};
    Access &read = reads.emplace_back(readOf(terms, elements.at(place[0], place[1]), demand.what));
    for (unsigned axis : {0, 1}) {
      if (!demand.stored[axis] || demand.stored[axis]->grouped.empty() || sizes[axis] == 1)
        continue;
      auto [entry, isNew] = unwrapped.try_emplace({read.address, read.enabled, axis});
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
  tile.placement =
      takesLookups ? placeThroughTables(algebra, reads, placeTable, placeRows) : placeRows(reads);
  tile.witnesses = tile.placement.witnesses;
  for (unsigned axis : {0, 1})
    if (wraps[axis]) {
      if (tile.repeats[axis] > 1)
        declineAt(specimen, "irregular-address", "A packed tensor is read with a wrapped index.");
      Side &side = axis == tile.isTransposed ? tile.placement.rowSide : tile.placement.columnSide;
      llvm::append_range(side.area.inequalities, demand.stored[axis]->area.varying().inequalities);
    }
  return tile;
}
