// The function is guessed from three neighbouring elements, then checked on all. A wrong guess can
// only decline.

#include "passes/recovery/match/Pattern.h"

#include "passes/recovery/symbolic/Normal.h"
#include "llvm/ADT/DenseSet.h"

using namespace resass;
using namespace resass::recovery;

namespace {

/// An element, the one below it, and the one two keys on. Neighbouring lanes hold these in one
/// register, so the same instructions computed them.
using Neighbours = std::array<Expr, 3>;

class PatternGuesser {
public:
  PatternGuesser(Algebra &algebra, const Step &step, const Matrix &elements, unsigned corner,
                 unsigned shares)
      : algebra(algebra), terms(algebra.terms), elements(elements), corner(corner), shares(shares),
        row(terms.argument(Argument::Row)), key(terms.argument(Argument::Key)),
        firstRow(rowNumber(step.queries)), firstKey(rowNumber(step.keys)) {
    walk(elements.elements.back(), [&](Expr part) {
      elsewhere.insert(part);
      return Visit::Descend;
    });
    for (const Poly::Part &part : firstRow.parts())
      if (part.monomial.size() == 1 && part.monomial.front()->is(Opcode::BlockId) &&
          part.coefficient == step.queries.rows)
        block = part.monomial.front();
    for (const Poly::Part &part : firstKey.parts())
      if (part.monomial.size() == 1 && part.monomial.front()->is(Opcode::Iteration))
        iteration = part.monomial.front();
  }

  Expr guess() {
    return generalize({elements.at(corner, 2 * corner), elements.at(corner + 1, 2 * corner),
                       elements.at(corner, 2 * corner + 2)});
  }

private:
  /// `position * numerator / denominator`, rounded down.
  Poly share(Expr position, int64_t numerator, int64_t denominator) {
    if (numerator % denominator == 0)
      return algebra.congruent(position) * (numerator / denominator);
    int64_t divisor = std::abs(denominator / numerator);
    Expr quotient =
        terms.binary(Opcode::AShr, position, terms.constant(llvm::Log2_64(divisor | 1)));
    return algebra.congruent(quotient) * ((numerator < 0) != (denominator < 0) ? -1 : 1);
  }

  /// An index that advances evenly. Where neighbours share a value, as that of `key / 32`, its
  /// progress from tile to tile tells how it depends on the place.
  std::optional<Poly> progression(const std::array<Poly, 3> &values, bool wraps) {
    Poly perRow = values[1] - values[0];
    // Halving is ambiguous in arithmetic that wraps, as that of a test for divisibility does.
    Poly perPair = values[2] - values[0];
    std::optional<Poly> perKey =
        wraps && (perPair + perRow * 2).asWord() == 0 ? perRow * -1 : perPair.over(2);
    auto isUniform = [&](const Poly &poly) {
      return llvm::all_of(poly.parts(), [&](const Poly::Part &part) {
        return llvm::all_of(part.monomial, [&](Expr atom) {
          return elsewhere.count(atom) && atom != block && atom != iteration;
        });
      });
    };
    if (!perKey || !isUniform(perRow) || !isUniform(*perKey))
      return std::nullopt;
    Poly result = values[0] + perRow * (Poly::atom(row) - corner) +
                  *perKey * (Poly::atom(key) - int64_t{2} * corner);
    if (!shares || !block || !iteration)
      return result;
    int64_t perStep = values[0].coefficient({iteration}), slope = firstKey.coefficient({iteration});
    if (*perKey == 0)
      result +=
          share(terms.binary(Opcode::And, key, terms.constant(-int64_t{shares})), perStep, slope);
    if (perRow == 0)
      result += share(
          row, values[0].coefficient({block}) - firstKey.coefficient({block}) * perStep / slope,
          firstRow.coefficient({block}));
    return result;
  }

  Expr generalizeLoad(Neighbours loads) {
    std::array<Poly, 3> places;
    for (auto [place, load] : llvm::zip(places, loads))
      place = algebra.address(load->arg(0)) + static_cast<int64_t>(load->value);
    std::optional<Poly> place = progression(places, false);
    Expr enabled = generalize({loads[0]->arg(1), loads[1]->arg(1), loads[2]->arg(1)});
    return place && enabled
               ? terms.make(Opcode::Load, loads[0]->width, {algebra.toTerm(*place, 64), enabled})
               : nullptr;
  }

  /// How alike two terms are near their roots.
  static int likeness(Expr a, Expr b, int depth = 5) {
    if (a == b || a->op != b->op || a->count != b->count || !depth)
      return (a == b ? 3 : -1) * depth;
    int sum = a->origin == b->origin ? 2 * depth : 0;
    for (auto [x, y] : llvm::zip(a->args(), b->args()))
      sum += likeness(x, y, depth - 1);
    return sum;
  }

  Expr generalizeOperands(Neighbours own) {
    Expr term = own[0];
    std::array<llvm::SmallVector<Expr, 3>, 3> operands;
    for (auto [list, other] : llvm::zip(operands, own)) {
      if (other->op != term->op || other->value != term->value || other->width != term->width)
        return nullptr;
      list.assign(other->args().begin(), other->args().end());
      if (commutes(term->op) &&
          likeness(term->arg(0), list[1]) + likeness(term->arg(1), list[0]) >
              likeness(term->arg(0), list[0]) + likeness(term->arg(1), list[1]))
        std::swap(list[0], list[1]);
    }
    // Where the likeness misleads, the other pairings of the first two operands are tried.
    for (unsigned pairing = 0; pairing < (commutes(term->op) ? 4 : 1); ++pairing) {
      llvm::SmallVector<Expr, 3> args;
      for (auto [a, b, c] : llvm::zip(operands[0], operands[1], operands[2]))
        args.push_back(generalize({a, b, c}));
      if (!llvm::is_contained(args, nullptr))
        return terms.remake(term, args);
      if (commutes(term->op))
        std::swap(operands[1 + pairing % 2][0], operands[1 + pairing % 2][1]);
    }
    return nullptr;
  }

  Expr generalizeAnew(Neighbours own) {
    Expr term = own[0];
    terms.origin = term->origin;
    if (llvm::all_of(own, [](Expr part) { return part->is(Opcode::Load); }))
      return generalizeLoad(own);
    bool isIndex = llvm::all_of(own, [&](Expr part) {
      return part->width >= 32 && part->width == term->width && part->op < Opcode::FAdd &&
             !(part->uses & UsesArgument);
    });
    bool bends = llvm::is_contained(
        {Opcode::AShr, Opcode::LShr, Opcode::And, Opcode::Abs, Opcode::Select}, term->op);
    if (!isIndex || bends)
      if (Expr found = generalizeOperands(own); found || !isIndex)
        return found;
    if (std::optional<Poly> index = progression(
            {algebra.congruent(own[0]), algebra.congruent(own[1]), algebra.congruent(own[2])},
            term->width == 32))
      return algebra.toTerm(*index, term->width);
    return generalizeOperands(own);
  }

  Expr generalize(Neighbours own) {
    auto movesWithTile = [&](Expr index) {
      return block && iteration && index->width == 32 && !(index->uses & UsesFloat) &&
             (algebra.congruent(index).coefficient({block}) ||
              algebra.congruent(index).coefficient({iteration}));
    };
    if (llvm::all_equal(own) && elsewhere.count(own[0]) && !(shares && movesWithTile(own[0])))
      return own[0];
    if (auto known = done.find({own[0], own[1], own[2]}); known != done.end())
      return known->second;
    Expr result = generalizeAnew(own);
    return done[{own[0], own[1], own[2]}] = result;
  }

  Algebra &algebra;
  Terms &terms;
  const Matrix &elements;
  unsigned corner;
  /// If not zero, an index on which neighbours agree may still depend on the place: on each group
  /// of this many keys, as the bound of a vector load does.
  unsigned shares;
  Expr row, key, block = nullptr, iteration = nullptr;
  Poly firstRow, firstKey;
  /// The subterms of the tile's last element.
  llvm::DenseSet<Expr> elsewhere;
  llvm::DenseMap<std::tuple<Expr, Expr, Expr>, Expr> done;
};

} // namespace

/// In a step that lies on the diagonal, conditions have been decided, and two values are left.
static Expr guessTriangle(Algebra &algebra, const Matrix &elements) {
  Terms &terms = algebra.terms;
  Normalizer normal(algebra);
  // Along the left and upper edges, the key minus the row takes each value once.
  auto onEdge = [&](int offset) {
    return normal(elements.at(std::max(-offset, 0), std::max(offset, 0)));
  };
  int lowest = 1 - static_cast<int>(elements.rows());
  for (int offset = lowest; offset < static_cast<int>(elements.width); ++offset)
    if (onEdge(offset) != onEdge(lowest)) {
      terms.origin = elements.elements.front()->origin;
      Expr gap =
          terms.binary(Opcode::Sub, terms.argument(Argument::Key), terms.argument(Argument::Row));
      return terms.select(terms.less(gap, terms.constant(offset)), onEdge(lowest), onEdge(offset));
    }
  return onEdge(lowest);
}

static bool fitsAll(Algebra &algebra, Solver &solver, Expr pattern, const Matrix &elements) {
  Terms &terms = algebra.terms;
  Normalizer normal(algebra);
  Expr row = terms.argument(Argument::Row), key = terms.argument(Argument::Key);
  llvm::DenseSet<std::pair<Expr, Expr>> proved;
  std::function<bool(Expr, Expr)> same = [&](Expr a, Expr b) {
    if (a == b || proved.contains({a, b}))
      return true;
    // A compiler may have used one comparison's outcome to drop another.
    bool holds =
        a->width == 1 && b->width == 1
            ? comparisonsOf(a).size() != comparisonsOf(b).size() &&
                  solver.proves(terms.truth(true), terms.negation(terms.binary(Opcode::Xor, a, b)))
            : a->count && a->op == b->op && a->value == b->value && a->width == b->width &&
                  llvm::all_of_zip(a->args(), b->args(), same);
    return holds && (proved.insert({a, b}), true);
  };
  for (auto [i, element] : llvm::enumerate(elements.elements)) {
    Expr instance = Rewriter(terms, [&, i = i](Expr part) -> Expr {
      if (part == row || part == key)
        return terms.constant(part == row ? i / elements.width : i % elements.width);
      return part->uses & UsesArgument ? nullptr : part;
    })(pattern);
    if (!same(normal(instance), normal(element)))
      return false;
  }
  return true;
}

Expr recovery::fitPattern(Algebra &algebra, Solver &solver, const Step &step,
                          const Matrix &elements) {
  if (llvm::any_of(elements.elements, [](Expr e) { return e->uses & (UsesData | UsesUndefined); }))
    return nullptr;
  // At the very corner, additions of zero have vanished from the terms.
  for (unsigned shares : {0, 1, 4, 8})
    for (unsigned corner : {1, 0})
      if (Expr pattern = PatternGuesser(algebra, step, elements, corner, shares).guess();
          pattern && fitsAll(algebra, solver, pattern, elements))
        return pattern;
  Expr triangle = guessTriangle(algebra, elements);
  return fitsAll(algebra, solver, triangle, elements) ? triangle : nullptr;
}
