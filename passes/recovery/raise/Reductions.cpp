// The rule for reductions: a sum or maximum takes each element of its row once, however that is
// spread over lanes. An element is known by the product that it was computed from.

#include "passes/recovery/raise/Raiser.h"

using namespace resass;
using namespace resass::recovery;

/// A function of one element has fewer additions or maxima in a row than this.
static constexpr unsigned leastJoins = 6;

static bool isProduct(Expr term) { return term->is(Opcode::Dot); }

static bool isLowest(Expr term) {
  return term->isConst(minusInfinity) || (term->is(Opcode::FMax) && !(term->uses & UsesData) &&
                                          llvm::all_of(term->args(), isLowest));
}

/// The maximum that `term` multiplies by a number that no step changes, or null.
static Expr scaledMaximum(Expr term) {
  for (unsigned i = 0; term->is(Opcode::FMul) && i < 2; ++i)
    if (term->arg(i)->is(Opcode::FMax) && !(term->arg(1 - i)->uses & (UsesData | UsesIteration)))
      return term->arg(i);
  return nullptr;
}

/// The operands through which a sum goes on.
static llvm::ArrayRef<Expr> addendsOf(Expr term) {
  if (term->is(Opcode::FAdd) || term->is(Opcode::List))
    return term->args();
  return term->is(Opcode::FFma) ? term->args().take_back() : llvm::ArrayRef<Expr>();
}

/// The sum that `term` multiplies by an exponential, or null.
static Expr scaledSum(Expr term) {
  for (unsigned i = 0; isScaled(term) && i < 2; ++i)
    if (term->arg(i)->is(Opcode::FAdd) && term->arg(1 - i)->is(Opcode::FApprox))
      return term->arg(i);
  return nullptr;
}

/// Searches outside maxima and products.
static bool isFoundIn(Expr term, llvm::function_ref<bool(Expr)> accepts) {
  return walk(term, [&](Expr part) {
    if (!(part->uses & UsesCarried) || isProduct(part) || part->is(Opcode::FMax))
      return Visit::Skip;
    return accepts(part) ? Visit::Stop : Visit::Descend;
  });
}

bool Raiser::carriesLogSums() {
  if (hasLogSums)
    return *hasLogSums;
  auto takesOwnPower = [&](const auto &numbered) {
    auto isOwn = [&](Expr part) {
      return part->is(Opcode::Carried) && part->value == numbered.index();
    };
    Expr next = numbered.value().next;
    return next && isFoundIn(next, [&](Expr part) {
             return part->is(Opcode::FApprox) && part->value >> variantShift == ex2Variant &&
                    isFoundIn(part, isOwn);
           });
  };
  hasLogSums =
      kind == Factors::Softmax && llvm::any_of(llvm::enumerate(execution.carried), takesOwnPower);
  return *hasLogSums;
}

bool Raiser::isReduction(Expr term) {
  if (term->is(Opcode::List))
    return true;
  bool isMaximum = term->is(Opcode::FMax);
  if (!(term->uses & UsesDot) || term->width != 32 || (!isMaximum && addendsOf(term).empty()))
    return false;
  if (reductions.contains(term))
    return true;
  // An addend from elsewhere, such as an attention sink, belongs to the map that takes the sum.
  if (term->is(Opcode::FAdd) && !carriesLogSums() && llvm::any_of(term->args(), [&](Expr addend) {
        return !(kind == Factors::Weights && addend->is(Opcode::Carried)) &&
               addendsOf(addend).empty() && !isScaled(addend) && !addend->is(Opcode::FOddSum);
      }))
    return false;
  if (term->is(Opcode::FFma) && term->arg(2)->is(Opcode::FMul))
    for (Expr inner : {scaledSum(term), scaledSum(term->arg(2))})
      if (inner && isReduction(inner))
        return true;
  unsigned joins = 0;
  for (llvm::SmallVector<Expr, 16> pending = {term}; !pending.empty() && joins < leastJoins;) {
    Expr node = pending.pop_back_val();
    if (isMaximum && reductions.contains(node))
      continue;
    if (Expr inner = isMaximum ? scaledMaximum(node) : nullptr)
      pending.push_back(inner);
    if (!isMaximum)
      llvm::append_range(pending, addendsOf(node));
    else if (node->is(Opcode::FMax))
      llvm::append_range(pending, node->args());
    joins += node->is(isMaximum ? Opcode::FMax : Opcode::FAdd);
  }
  return joins >= leastJoins;
}

/// Calls `visit` on each term that `sum` adds up, with the addition that takes it.
static void forEachAddend(Expr sum, Expr parent, size_t &budget,
                          llvm::function_ref<void(Expr, Expr)> visit) {
  if (!budget--)
    declineAt(sum, "irregular-element", "A sum takes its terms many times over.");
  if (addendsOf(sum).empty() || sum->is(Opcode::FFma))
    visit(sum, parent);
  for (Expr addend : addendsOf(sum))
    forEachAddend(addend, sum->is(Opcode::List) ? addend : sum, budget, visit);
}

static constexpr size_t mostAddends = 1 << 14;

Expr Raiser::representative(Expr reduction) {
  Expr &own = representatives[reduction];
  if (own)
    return own;
  std::vector<Expr> addends;
  size_t budget = mostAddends;
  forEachAddend(reduction, reduction, budget, [&](Expr addend, Expr) {
    addends.push_back(isScaled(addend) ? terms.binary(Opcode::FMul, addend->arg(0), addend->arg(1))
                                       : addend);
  });
  llvm::sort(addends, ById());
  Expr first =
      representatives.try_emplace(terms.make(Opcode::List, 0, addends, 1), reduction).first->second;
  return representatives[reduction] = first;
}

Expr Raiser::sumOfParts(std::vector<Expr> parts) {
  std::erase_if(parts, [](Expr part) { return part->isConst(0); });
  llvm::sort(parts, ById());
  if (llvm::any_of(parts, [](Expr part) { return part->uses & UsesData; }))
    return terms.make(Opcode::List, 0, parts);
  if (parts.size() > 1)
    declineAt(parts.front(), "irregular-element", "A row's sum starts in several parts.");
  return parts.empty() ? terms.constant(0) : parts.front();
}

/// Sorts the operands of one row's reduction into its elements and the rest.
class Raiser::Gatherer {
public:
  Gatherer(Raiser &raiser, Tile &tile, const Tile &product, Matrix &elements, unsigned row)
      : raiser(raiser), tile(tile), product(product), elements(elements), row(row) {
    for (Expr dot : product.terms.row(row))
      firstId = dot ? std::min(firstId, dot->id) : firstId;
  }

  /// A factor may be applied to the sum of the elements instead of to each.
  void gatherSum(Expr sum, Expr factor = nullptr) {
    size_t budget = mostAddends;
    forEachAddend(sum, sum, budget, [&](Expr addend, Expr parent) {
      if (addend->is(Opcode::FOddSum))
        declineAt(addend, "not-online-softmax",
                  "A row's sum is clamped, or rounded in one direction.");
      tile.witnesses.insert(isScaled(addend) ? addend->origin : parent->origin);
      if (Expr inner = factor ? nullptr : scaledSum(addend); inner && placeOf(inner))
        if (Expr scale = addend->arg(addend->arg(0) == inner); !placeOf(scale))
          return gatherSum(inner, scale);
      Expr whole = factor ? raiser.terms.binary(Opcode::FMul, addend, factor) : addend;
      if (Expr *place = isScaled(addend) ? nullptr : placeOf(addend); place && !*place)
        *place = whole;
      else if (place || (factor && isScaled(addend)))
        declineAt(parent, "not-online-softmax", "A row's sum takes one of its elements twice.");
      else if (!addend->isConst(0))
        rest.push_back(whole);
    });
  }

  /// Returns whether `node` holds an element. A positive scale may be applied to the maximum of the
  /// elements instead of to each.
  bool gatherMaximum(Expr node, Expr scaling = nullptr) {
    if (node->id < firstId || !(node->uses & UsesDot))
      return false;
    auto [entry, isNew] = seen.try_emplace({node, scaling}, false);
    if (!isNew)
      return entry->second;
    bool holds = false;
    if (Expr inner = scaling ? nullptr : scaledMaximum(node); inner && joins(inner)) {
      holds = gatherMaximum(inner, node);
      if (holds)
        tile.scales.insert(node->arg(node->arg(0) == inner));
    } else if (joins(node)) {
      for (Expr operand : node->args())
        if (!joins(operand) && operand->id >= firstId && operand->uses & UsesDot &&
            (seen.contains({operand, scaling}) || !placeOf(operand)))
          suspect = node;
      std::array found = {gatherMaximum(node->arg(0), scaling),
                          gatherMaximum(node->arg(1), scaling)};
      holds = found[0] || found[1];
      if (holds)
        tile.witnesses.insert(node->origin);
      if (found[0] != found[1] && !isLowest(node->arg(found[0])))
        rest.push_back(scaled(node->arg(found[0]), scaling));
    } else if (Expr *place = placeOf(node)) {
      if (*place && *place != scaled(node, scaling))
        declineAt(node, "not-online-softmax", "A row's maximum takes one element in two forms.");
      *place = scaled(node, scaling);
      holds = true;
    }
    return seen[{node, scaling}] = holds;
  }

  std::vector<Expr> rest;
  /// A maximum that takes an element again, or one of another row.
  Expr suspect = nullptr;

private:
  bool joins(Expr node) const { return node->is(Opcode::FMax) && !raiser.clamps.contains(node); }

  Expr scaled(Expr operand, Expr scaling) const {
    if (!scaling)
      return operand;
    return raiser.terms.remake(scaling,
                               {operand, scaling->arg(scaling->arg(0) == scaledMaximum(scaling))});
  }

  Expr *placeOf(Expr operand) const {
    Expr dot = walk(operand, [&](Expr part) {
      if (!(part->uses & UsesDot) || (part->is(Opcode::FMax) && raiser.isReduction(part)))
        return Visit::Skip;
      return isProduct(part) ? Visit::Stop : Visit::Descend;
    });
    auto [owner, position] = raiser.products.lookup(dot);
    bool isOwn =
        owner && position / elements.width == row && product.terms.elements[position] == dot;
    return isOwn ? &elements.elements[position] : nullptr;
  }

  Raiser &raiser;
  Tile &tile;
  const Tile &product;
  Matrix &elements;
  unsigned row;
  uint32_t firstId = UINT32_MAX;
  llvm::DenseMap<std::pair<Expr, Expr>, bool> seen;
};

const Tile &Raiser::raiseReduction(const Matrix &elements, const Tile *product) {
  Expr specimen = elements.elements.back();
  if (!product) {
    // Earlier steps lie behind a multiplication, or are older.
    Expr newest = nullptr;
    size_t budget = mostAddends;
    forEachAddend(specimen, specimen, budget, [&](Expr operand, Expr) {
      walk(operand, [&](Expr part) {
        if (isProduct(part) && (!newest || part->id > newest->id))
          newest = part;
        bool isClosed = isProduct(part) || !(part->uses & UsesDot) || reductions.contains(part);
        bool isEarlier = part == operand && isScaled(part) && !scaledSum(part);
        return isClosed || isEarlier ? Visit::Skip : Visit::Descend;
      });
    });
    product = products.lookup(newest).first;
  }
  if (!product || product->terms.rows() != elements.rows())
    declineAt(
        specimen, "not-online-softmax",
        "A sum or maximum is not over the rows of a product that the kernel multiplies again.");

  Tile &tile = add(Tile::Kind::Reduction, elements);
  tile.isMaximum = specimen->is(Opcode::FMax);
  tile.start.width = 1;
  Matrix operands{std::vector<Expr>(product->terms.elements.size()), product->terms.width};
  for (auto [row, element] : llvm::enumerate(elements.elements)) {
    Gatherer gatherer(*this, tile, *product, operands, row);
    if (tile.isMaximum)
      gatherer.gatherMaximum(element);
    else
      gatherer.gatherSum(element);
    for (auto [operand, dot] : llvm::zip(operands.row(row), product->terms.row(row)))
      if (dot && !operand)
        declineAt(gatherer.suspect                          ? gatherer.suspect
                  : gatherer.rest.empty() || tile.isMaximum ? element
                                                            : gatherer.rest.back(),
                  "not-online-softmax", "A row's sum or maximum leaves out one of its elements.");
    tile.start.elements.push_back(terms.make(Opcode::List, 0, gatherer.rest));
    reductions.insert(element);
  }
  tile.inputs.push_back(&raise(operands, {.readsTiles = false}));
  return tile;
}
