// On a causal mask's diagonal, the compiler may know that a step hides some rows altogether.
// Nothing then shows what the step would have read for them.

#include "passes/recovery/raise/Hidden.h"

#include "passes/recovery/raise/Raiser.h"
#include "llvm/ADT/Sequence.h"

using namespace resass::recovery;

std::optional<uint32_t> resass::recovery::hidingOperand(Expr term, unsigned place,
                                                        uint32_t hidden) {
  using enum Opcode;
  if (hidden == 0 && term->is(FApprox) && term->value >> variantShift == ex2Variant)
    return minusInfinity;
  if (term->is(Select))
    return place && isDrawn(term->arg(0)) && term->arg(3 - place)->isConst(hidden)
               ? std::optional(hidden)
               : std::nullopt;
  bool passes = hidden == 0 ? llvm::is_contained({FMul, FNeg, FNarrow, FWiden}, term->op)
                            : term->is(FAdd) || (term->is(FFma) && place == 2);
  if (hidden && isScaled(term) && place < 2)
    passes = term->arg(place)->uses & UsesData &&
             !(term->arg(1 - place)->uses & (UsesData | UsesIteration));
  return passes ? std::optional(hidden) : std::nullopt;
}

bool resass::recovery::isAlways(Expr term, uint32_t hidden) {
  return term->isConst(hidden) || llvm::any_of(llvm::seq(term->count), [&](unsigned place) {
           std::optional<uint32_t> own = hidingOperand(term, place, hidden);
           return own && !(hidden && isScaled(term) && place < 2) &&
                  isAlways(term->arg(place), *own);
         });
}

Expr resass::recovery::withoutFills(Terms &terms, Expr weight) {
  Expr filled = walk(weight, [](Expr part) {
    if (!(part->uses & UsesLoad) || part->is(Opcode::Dot) || part->is(Opcode::IToF) ||
        part->width == 1)
      return Visit::Skip;
    if (!isRead(part))
      return Visit::Descend;
    return llvm::any_of(armsOf(part), [](Expr arm) { return arm->is(Opcode::Const) && arm->value; })
               ? Visit::Stop
               : Visit::Skip;
  });
  if (!filled || armsOf(filled).size() != 2)
    return weight;
  llvm::SmallVector<Expr> arms = armsOf(filled);
  Expr read = arms[arms[0]->is(Opcode::Const)], fill = arms[!arms[0]->is(Opcode::Const)];
  if (!isAlways(replace(terms, weight, filled, fill), 0))
    return weight;
  terms.origin = filled->origin;
  return terms.select(whenItGives(terms, filled, [&](Expr arm) { return arm == read; }),
                      replace(terms, weight, filled, read), terms.constant(0, weight->width));
}

/// `part`, whose rows are those from `first` on, as a tile of all the rows. The others repeat the
/// terms of its first.
const Tile *Raiser::withAllRows(const Tile *part, unsigned first, unsigned rows) {
  auto padded = [&](const Matrix &own) {
    Matrix whole{{}, own.width};
    for (unsigned row = 0; row < rows; ++row)
      llvm::append_range(whole.elements, own.row(row - first < own.rows() ? row - first : 0));
    return whole;
  };
  if (part->terms.rows() == 1)
    return part;
  Tile &tile = tiles.emplace_back(*part);
  tile.terms = padded(part->terms);
  for (auto [input, uses] : llvm::zip(tile.inputs, tile.uses)) {
    input = withAllRows(input, first, rows);
    uses = padded(uses);
  }
  Placement &placement = tile.placement;
  if (part->is(Tile::Kind::Load) && !part->isTransposed && part->repeats[0] == 1) {
    placement.rows = rows;
    placement.origin = placement.origin - placement.stride * first;
    for (Affine &bound : placement.rowSide.area.inequalities)
      bound.rest = bound.rest - bound.perRow * first;
  } else if (!part->is(Tile::Kind::Map)) {
    declineAt(part->terms.at(0, 0), "irregular-element",
              "Nothing uses one row or column of a product.");
  }
  return &tile;
}

const Tile &Raiser::raiseUsedRows(const Matrix &elements, const Demand &demand) {
  llvm::ArrayRef<Expr> used = llvm::ArrayRef(elements.elements).drop_until(std::identity());
  unsigned first = (elements.elements.size() - used.size()) / elements.width;
  while (!used.back())
    used = used.drop_back();
  if (used.size() == elements.elements.size())
    return raise(elements, demand);
  if (used.size() < size_t{2} * elements.width || llvm::is_contained(used, nullptr))
    declineAt(used.front(), "irregular-element", "Nothing uses one row or column of a product.");
  return *withAllRows(&raise({used, elements.width}, {.what = demand.what}), first,
                      elements.rows());
}
