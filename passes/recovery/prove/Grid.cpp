// Each step replaces some axes by others, and is one to one if the sizes fit:
//
//   split    v < n d            v = q d + r, with q < n and r < d
//   join     q < n, r < d       the reverse
//   group    v < t w            g tiles down, then across: v / (g w) is the group, whose height is
//                               s = min(t - g (v / (g w)), g). The rest over s is across, and any
//                               number that runs along with it gives the place down, modulo s
//   mirror   v < n              v = n - 1 - v'

#include "passes/recovery/prove/Grid.h"

#include "passes/recovery/execute/Comparisons.h"
#include "passes/recovery/symbolic/Division.h"

#include <bit>

using namespace resass;
using namespace resass::recovery;

Grid::Grid(Terms &terms) {
  for (unsigned axis = 0; axis < 3; ++axis)
    axes.push_back({terms.leaf(Opcode::BlockId, axis), terms.leaf(Opcode::GridDim, axis)});
}

Expr Grid::axisOfRows(const Placement &tile, int sign) const {
  Poly number = rowNumber(tile);
  auto found = llvm::find_if(axes, [&](const GridAxis &axis) {
    return number.coefficient({axis.block}) == sign * int64_t{tile.rows};
  });
  // Each tile then stays as it is: no other size holds whole groups, or a search has placed it.
  auto isSearched = [&](Expr part) {
    return part->is(Opcode::Sealed) && part->uses & found->block->uses ? Visit::Stop
                                                                       : Visit::Descend;
  };
  if (keepsTiles || found == axes.end() || (tile.groups && !llvm::isPowerOf2_32(tile.rows)) ||
      walk(tile.firstAddress, isSearched))
    return nullptr;
  return found->block;
}

Expr Grid::axisOfColumns(const Placement &tile) const {
  auto found = llvm::find_if(axes, [&](const GridAxis &axis) {
    return tile.origin.coefficient({axis.block}) == int64_t{tile.width} * tile.bytes;
  });
  return found == axes.end() ? nullptr : found->block;
}

namespace {

struct Operands {
  Poly dividend, divisor;
  bool operator==(const Operands &) const = default;
};

/// What takes the place of some axes, and of the divisions that they were in.
struct Renaming {
  llvm::DenseMap<Expr, Expr> blocks;
  struct Result {
    Operands operands;
    Expr quotient, remainder;
  };
  std::vector<Result> divisions;
};

class GridRenamer {
public:
  GridRenamer(Algebra &algebra, const Placement &output, bool hasColumns)
      : algebra(algebra), terms(algebra.terms), grid(terms), hasColumns(hasColumns), tile(output),
        address(output.firstAddress) {}

  std::optional<Grid> rename(Solver &solver, Execution &execution) {
    if (isDone() && grid.axisOfRows(tile))
      return std::nullopt;
    while (!isDone() && nextAxis + 2 <= mostAxes && (group() || split() || join())) {
    }
    if (Expr block = grid.axisOfRows(tile) ? nullptr : grid.axisOfRows(tile, -1))
      apply({{{block, terms.binary(Opcode::Add, sizeLeaf(block),
                                   terms.binary(Opcode::Xor, block, terms.constant(-1)))}}});
    if (!grid.axisOfRows(tile))
      return std::nullopt;
    // Positions now have ranges, which they lacked as quotients.
    Comparisons comparisons(algebra, solver, terms.truth(true));
    auto renamed = [&](Expr term) {
      for (std::unique_ptr<Rewriter> &rewrite : steps)
        term = (*rewrite)(term);
      return term;
    };
    auto plainCondition = [&](Expr term) {
      return term->width == 1 ? comparisons.plain(term) : term;
    };
    // A wide comparison is known only as a whole, and its operands may select by others.
    Rewriter plainer(
        terms,
        [&](Expr term) -> Expr {
          if (!(term->uses & UsesBlock))
            return term;
          Expr plain = plainCondition(term);
          return plain == term ? nullptr : plainer(plain);
        },
        [&](Expr term) {
          return term->width == 32 ? withQuotient(algebra, term) : plainCondition(term);
        });
    // The steps see only indices, so that no data is copied more than once.
    Rewriter all(terms, [&](Expr term) -> Expr {
      return term->uses & (UsesData | UsesLoad) && term->count ? nullptr : plainer(renamed(term));
    });
    execution.rewrite(std::ref(all));
    if (nextAxis > 3)
      grid.condition = allConditions();
    return grid;
  }

private:
  static constexpr unsigned mostAxes = 9;

  Expr sizeLeaf(Expr block) { return terms.leaf(Opcode::GridDim, block->value); }

  Expr allConditions() {
    Expr all = terms.truth(true);
    for (Expr condition : conditions)
      all = terms.both(all, condition);
    for (const GridAxis &axis : grid.axes)
      all = terms.both(all, terms.inRange(axis.size, 1, Algebra::gridLimit));
    return all;
  }

  /// An axis that is also divided only seems to count tiles: it is part of a remainder.
  bool isPlain(Expr block) {
    return block && llvm::none_of(divisions(), [&](const Operands &operands) {
             return (operands.dividend.uses() | operands.divisor.uses()) & block->uses;
           });
  }

  /// Two axes that count the output's rows or columns together, the inner one first.
  std::optional<std::pair<GridAxis, GridAxis>> countingPair() {
    for (const Poly &number : {tile.origin, rowNumber(tile)})
      for (const GridAxis &inner : grid.axes)
        for (const GridAxis &outer : grid.axes) {
          int64_t step = number.coefficient({inner.block});
          Poly passed = Poly::atom(outer.block) * algebra.congruent(inner.size);
          if (step && &inner != &outer && passed.parts().size() == 1 &&
              passed.parts()[0].monomial.size() > 1 && isPlain(inner.block) &&
              isPlain(outer.block) &&
              number.coefficient(passed.parts()[0].monomial) ==
                  step * passed.parts()[0].coefficient)
            return std::pair(inner, outer);
        }
    return std::nullopt;
  }

  bool isDone() {
    if (nextAxis > 3 && countingPair())
      return false;
    if (!isPlain(grid.axisOfRows(tile)) && !isPlain(grid.axisOfRows(tile, -1)))
      return false;
    if (Expr columns = grid.axisOfColumns(tile); columns || !hasColumns)
      return !hasColumns || isPlain(columns);
    return llvm::none_of(tile.origin.parts(), [&](const Poly::Part &p) {
      return p.monomial.size() == 1 && p.monomial.uses() & UsesBlock &&
             p.coefficient == int64_t{tile.width} * tile.bytes;
    });
  }

  void apply(std::unique_ptr<Rewriter> rewrite) {
    Expr renamed = (*rewrite)(address);
    if (std::exchange(address, renamed) == renamed)
      return;
    tile.origin = algebra.address(address);
    steps.push_back(std::move(rewrite));
  }

  /// A value that a renaming can't give is undefined, and must cancel.
  void apply(Renaming renaming) {
    auto rule = [this, renaming = std::move(renaming)](Expr term) -> Expr {
      if (!(term->uses & UsesBlock))
        return term;
      if (std::optional<Division> division = divisionIn(term))
        for (const Renaming::Result &known : renaming.divisions)
          if (known.operands == operandsOf(*division))
            return division->isRemainder ? known.remainder : known.quotient;
      return renaming.blocks.lookup(term);
    };
    auto cancel = [this](Expr term) {
      if (term->width != 32 || !(term->uses & UsesUndefined) || term->uses & UsesData)
        return term;
      return algebra.congruent(term).uses() & UsesUndefined ? term : algebra.canonical(term);
    };
    apply(std::make_unique<Rewriter>(terms, rule, cancel));
  }

  std::optional<Division> divisionIn(Expr term) {
    if (term->is(Opcode::SDiv) || term->is(Opcode::SRem))
      return Division{term->arg(0), term->arg(1), term->is(Opcode::SRem)};
    return term->uses & UsesLoad ? std::nullopt : divisionOf(algebra, term);
  }

  Operands operandsOf(const Division &division) {
    return {algebra.congruent(division.dividend), algebra.congruent(division.divisor)};
  }

  /// Inner divisions come first.
  void collect(const Poly &poly, std::vector<Operands> &found) {
    for (const Poly::Part &part : poly.parts())
      for (Expr atom : part.monomial) {
        std::optional<Operands> own;
        if (!(atom->uses & UsesBlock))
          continue;
        if (std::optional<Division> division = divisionIn(atom)) {
          own = operandsOf(*division);
        } else if (atom->is(Opcode::High)) {
          const Poly &whole = algebra.congruent(atom->arg(0));
          int64_t scale = whole.parts().front().coefficient;
          scale &= -scale;
          if (std::optional<Poly> dividend = whole.over(scale); dividend && scale >> 16)
            own = {*dividend, (int64_t{1} << 32) / scale};
        } else if (atom->is(Opcode::SMin)) {
          for (Expr operand : atom->args())
            collect(algebra.congruent(operand), found);
        }
        if (!own || llvm::is_contained(found, *own))
          continue;
        collect(own->dividend, found);
        collect(own->divisor, found);
        found.push_back(*own);
      }
  }

  std::vector<Operands> divisions() {
    std::vector<Operands> found;
    collect(tile.origin, found);
    return found;
  }

  GridAxis newAxis(Expr size) {
    if (size->is(Opcode::Const))
      algebra.limitAxis(nextAxis, size->signedValue());
    return {terms.leaf(Opcode::BlockId, nextAxis++), size};
  }

  auto axisOf(const Poly &position) {
    return llvm::find_if(grid.axes,
                         [&](const GridAxis &axis) { return Poly::atom(axis.block) == position; });
  }

  /// The product of two sizes is `whole`, without wrapping.
  Expr isProduct(Expr whole, Expr a, Expr b) {
    auto wide = [&](Expr word) { return terms.make(Opcode::SExt, 64, word); };
    return terms.equal(wide(whole), terms.binary(Opcode::Mul, wide(a), wide(b)));
  }

  bool split() {
    for (const Operands &operands : divisions()) {
      auto whole = axisOf(operands.dividend);
      if (whole == grid.axes.end() || operands.divisor.uses() & (UsesBlock | UsesLoad))
        continue;
      Expr divisor = algebra.toTerm(operands.divisor), old = whole->block, size = whole->size;
      // The host must not divide by zero, even where the guard then fails.
      Expr count =
          terms.binary(Opcode::SDiv, size, terms.binary(Opcode::SMax, divisor, terms.constant(1)));
      GridAxis inner = newAxis(divisor), outer = newAxis(count);
      lastSplit = {outer.block, inner.block, size, conditions.size()};
      conditions.push_back(isProduct(size, count, divisor));
      *whole = outer;
      grid.axes.insert(whole, inner);
      Expr value =
          algebra.toTerm(Poly::atom(outer.block) * operands.divisor + Poly::atom(inner.block));
      apply({{{old, value}}, {{operands, outer.block, inner.block}}});
      return true;
    }
    return false;
  }

  bool join() {
    for (const Operands &operands : divisions())
      for (const GridAxis &inner : grid.axes)
        for (const GridAxis &outer : grid.axes) {
          Poly passed = Poly::atom(outer.block) * algebra.congruent(inner.size);
          if (&inner == &outer || operands.dividend != passed + Poly::atom(inner.block))
            continue;
          joinAxes(inner, outer);
          return true;
        }
    auto pair = countingPair();
    if (pair)
      joinAxes(pair->first, pair->second);
    return pair.has_value();
  }

  void joinAxes(GridAxis inner, GridAxis outer) {
    GridAxis whole = newAxis(terms.binary(Opcode::Mul, inner.size, outer.size));
    conditions.push_back(terms.both(isProduct(whole.size, inner.size, outer.size),
                                    terms.inRange(whole.size, 1, Algebra::gridLimit)));
    *axisOf(Poly::atom(inner.block)) = whole;
    grid.axes.erase(axisOf(Poly::atom(outer.block)));
    Expr lost = terms.undefined(Undefined::Register);
    Poly rest = Poly::atom(whole.block) - Poly::atom(lost) * algebra.congruent(inner.size);
    apply({{{outer.block, lost}, {inner.block, algebra.toTerm(rest)}}});
  }

  /// Takes back the last split, if that was into groups.
  bool group() {
    std::vector<Operands> all = divisions();
    for (const Operands &operands : all) {
      if (!lastSplit || operands.dividend != Poly::atom(lastSplit->inner) ||
          operands.divisor.parts().size() != 1)
        continue;
      Expr height = operands.divisor.parts().front().monomial.front();
      if (operands.divisor != Poly::atom(height) || !height->is(Opcode::SMin) ||
          !height->arg(1)->is(Opcode::Const) || height->arg(1)->signedValue() < 1)
        continue;
      int64_t most = height->arg(1)->signedValue();
      Poly down = algebra.congruent(height->arg(0)) + Poly::atom(lastSplit->outer) * most;
      Poly perGroup = algebra.congruent(axisOf(operands.dividend)->size);
      std::optional<Poly> across = perGroup.over(most);
      if (!across || down.uses() & (UsesBlock | UsesLoad))
        continue;
      Poly whole = Poly::atom(lastSplit->outer) * perGroup + operands.dividend;
      groupAxes(algebra.toTerm(down), algebra.toTerm(*across), most, operands,
                llvm::is_contained(all, Operands{whole, operands.divisor}) ? whole
                                                                           : operands.dividend);
      return true;
    }
    return false;
  }

  /// The place down is `counter` modulo the height.
  void groupAxes(Expr down, Expr across, int64_t most, const Operands &byHeight,
                 const Poly &counter) {
    Split split = *std::exchange(lastSplit, std::nullopt);
    conditions[split.condition] = isProduct(split.size, down, across);
    GridAxis row = newAxis(down), column = newAxis(across);
    *axisOf(Poly::atom(split.inner)) = row;
    *axisOf(Poly::atom(split.outer)) = column;

    Expr number =
        terms.binary(llvm::isPowerOf2_64(most) ? Opcode::LShr : Opcode::SDiv, row.block,
                     terms.constant(llvm::isPowerOf2_64(most) ? llvm::Log2_64(most) : most));
    Poly first = algebra.congruent(number) * most;
    Expr height = terms.binary(Opcode::SMin, algebra.toTerm(algebra.congruent(down) - first),
                               terms.constant(most));
    Expr place = algebra.toTerm(Poly::atom(row.block) - first);
    Expr lost = terms.undefined(Undefined::Register);
    bool isOwn = counter == byHeight.dividend;
    Expr laps = isOwn ? column.block : lost;
    Poly inner = Poly::atom(laps) * algebra.congruent(height) + algebra.congruent(place) -
                 (isOwn ? Poly(0) : first * algebra.congruent(across));
    apply({{{split.outer, number}, {split.inner, algebra.toTerm(inner)}},
           {{{counter, byHeight.divisor}, laps, place}, {byHeight, column.block, lost}}});
  }

  Algebra &algebra;
  Terms &terms;
  Grid grid;
  bool hasColumns;
  /// The output and its first address, as the steps so far have left them.
  Placement tile;
  Expr address;
  std::vector<std::unique_ptr<Rewriter>> steps;
  std::vector<Expr> conditions;
  unsigned nextAxis = 3;
  struct Split {
    Expr outer, inner, size;
    size_t condition;
  };
  std::optional<Split> lastSplit;
};

} // namespace

std::optional<Grid> recovery::renameGrid(Algebra &algebra, Solver &solver, Execution &execution,
                                         const Placement &output, bool hasColumns) {
  return GridRenamer(algebra, output, hasColumns).rename(solver, execution);
}
