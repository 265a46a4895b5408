#include "passes/recovery/prove/scores/Scores.h"

#include "passes/recovery/raise/Hidden.h"
#include "passes/recovery/raise/Raiser.h"
#include "passes/recovery/raise/Spelling.h"
#include "passes/recovery/symbolic/Normal.h"
#include "support/Error.h"

#include <bit>
#include <cmath>

using namespace resass;
using namespace resass::recovery;
using llvm::ArrayRef;

namespace {

/// `visible ? value : hidden`
struct Masked {
  Expr visible, value;
};

class ScoreMatcher {
public:
  ScoreMatcher(Algebra &algebra, Solver &solver, const Corner &corner, ArrayRef<ScoreInput> inputs,
               Scoring &step)
      : algebra(algebra), terms(algebra.terms), solver(solver), step(step),
        always(terms.truth(true)), corner(corner), inputs(inputs) {}

  void match(const Matrix &scores, uint32_t hidden) {
    Function function(algebra, "the scores");
    ArrayRef<Expr> products = inputs.front().uses->elements;
    size_t specimen = llvm::find_if(products, std::identity()) - products.begin();
    for (const ScoreInput &input : inputs.drop_front())
      opaque.insert_range(llvm::make_filter_range(input.uses->elements, std::identity()));
    std::vector<size_t> sources;
    Matrix visible{{}, scores.width}, values{{}, scores.width};
    for (auto [place, score] : llvm::enumerate(scores.elements)) {
      Masked parts = separate(score, hidden);
      visible.elements.push_back(parts.visible);
      // Any value will do for a key that is always hidden.
      size_t source =
          sources.emplace_back(products[place] || !parts.visible->isConst(0) ? place : specimen);
      values.elements.push_back(source == place ? parts.value
                                                : separate(scores.elements[source], hidden).value);
      function.add(values.elements.back(), inputsAt(source));
      step.hides |= parts.visible != always;
    }
    step.scoreWitnesses = function.witnesses;
    // The direct fits are cheap, and when all fails they name the odd element best.
    try {
      step.score = function.finish(scores.width);
    } catch (const Decline &) {
      if (!fitRespelled(values, sources))
        throw;
    }
    step.score = withoutZeros(step.score);
    try {
      step.mask = fitMask(visible, scores);
    } catch (const Decline &) {
      if (fitWaivedMask(visible, scores))
        return;
      Rewriter findQuotients = findingQuotients(algebra);
      llvm::transform(visible.elements, visible.elements.begin(), std::ref(findQuotients));
      Expr condition = fitPattern(algebra, solver, corner, visible);
      if (!condition)
        throw;
      terms.origin = condition->origin;
      step.score = terms.select(takeBounds(condition), step.score,
                                terms.constant(hidden, step.score->width));
      step.hasPattern = true;
    }
  }

private:
  llvm::SmallVector<Function::Input, 4> inputsAt(size_t place) const {
    return llvm::map_to_vector<4>(inputs, [&](const ScoreInput &input) {
      return Function::Input{input.uses->elements[place], input.name};
    });
  }

  /// The heads of a token must all see the same keys.
  Area fitMask(const Matrix &visible, const Matrix &scores) {
    std::optional<Area> mask;
    for (unsigned head = 0; head < corner.rowGroup; ++head) {
      std::vector<Expr> conditions, sources;
      for (unsigned row = head; row < scores.rows(); row += corner.rowGroup) {
        llvm::append_range(conditions, visible.row(row));
        llvm::append_range(sources, scores.row(row));
      }
      Area own = fitArea(algebra, conditions, scores.width, sources, corner.key, "the mask");
      own.rowGroup = corner.rowGroup;
      if (std::exchange(mask, own).value_or(own) != own)
        declineAt(sources.front(), "irregular-condition", "The heads of a token see other keys.");
    }
    return mask.value();
  }

  /// Whether a tile's keys in `area` are all in `bounds` too, if `given` holds.
  bool implies(Expr given, const Area &area, const Area &bounds, const Matrix &scores) {
    Expr row = terms.argument(Argument::Row), key = terms.argument(Argument::Key);
    given = terms.both(given, terms.both(terms.inRange(row, 0, scores.rows() - 1),
                                         terms.inRange(key, 0, scores.width - 1)));
    return solver.proves(
        terms.both(given, area.contains(algebra, Poly::atom(row), Poly::atom(key))),
        bounds.contains(algebra, Poly::atom(row), Poly::atom(key)));
  }

  /// A step may skip its mask where that would hide nothing. It might as well apply it then.
  bool fitWaivedMask(const Matrix &visible, const Matrix &scores) {
    llvm::DenseSet<Expr> ofLast;
    llvm::SmallVector<Expr> shared;
    walk(visible.elements.back(), [&](Expr part) {
      return ofLast.insert(part), isLogic(part) ? Visit::Descend : Visit::Skip;
    });
    walk(visible.elements.front(), [&](Expr part) {
      if (ofLast.contains(part) && part->count)
        shared.push_back(negated(part) ? negated(part) : part);
      return isLogic(part) && !ofLast.contains(part) ? Visit::Descend : Visit::Skip;
    });
    auto fitWith = [&](Expr test, bool outcome) {
      Rewriter decide(terms, [&](Expr part) {
        return part == test ? terms.truth(outcome) : isLogic(part) ? nullptr : part;
      });
      Matrix own = visible;
      llvm::transform(own.elements, own.elements.begin(), std::ref(decide));
      return fitMask(own, scores);
    };
    for (Expr test : shared) {
      std::array<Area, 2> masks;
      try {
        masks = {fitWith(test, false), fitWith(test, true)};
      } catch (const Decline &) {
        continue;
      }
      bool masksIf = masks[1].inequalities.size() > masks[0].inequalities.size();
      Area &strict = masks[masksIf], &usual = masks[!masksIf];
      Expr isWaived = terms.both(corner.given, masksIf ? terms.negation(test) : test);
      if (implies(isWaived, usual, strict, scores) && implies(isWaived, strict, usual, scores)) {
        step.mask = strict;
        return true;
      }
    }
    return false;
  }

  /// Sets the step's score function, for elements that the compiler has spelled in several ways.
  bool fitRespelled(Matrix &values, ArrayRef<size_t> sources) {
    Rewriter unfuse = unfusing(terms), findQuotients = findingQuotients(algebra);
    Function function(algebra, "the scores");
    bool wasFused = false;
    for (auto [value, source] : llvm::zip(values.elements, sources)) {
      for (auto [input, name] : inputsAt(source))
        value = input ? replace(terms, value, input, terms.argument(name, input->width)) : value;
      value = findQuotients(value->uses & (UsesData | UsesUndefined) ? prune(terms, value) : value);
      wasFused |= unfuse(value) != value;
      value = unfuse(value);
      function.add(value, {});
    }
    try {
      step.score = function.finish(values.width);
    } catch (const Decline &) {
      step.score = fitPattern(algebra, solver, corner, values);
      step.hasPattern = true;
    }
    if (step.score && wasFused)
      step.score = fused(terms, step.score);
    return step.score;
  }

  /// An added mask leaves additions of zero. They change only the sign of a zero score.
  Expr withoutZeros(Expr function) {
    Rewriter rewrite(terms, [&](Expr part) -> Expr {
      if (part->is(Opcode::FAdd) && part->arg(1)->isConst(0))
        return rewrite(part->arg(0));
      if (!part->is(Opcode::FFma) || !part->arg(2)->isConst(0))
        return part;
      terms.origin = part->origin;
      return terms.make(Opcode::FMul, 32, part->args().drop_back(), part->value);
    });
    return rewrite(function);
  }

  Masked separateSelect(Expr select, uint32_t hidden) {
    Expr condition = select->arg(0);
    Masked a = separate(select->arg(1), hidden), b = separate(select->arg(2), hidden);
    if (a.visible == always && b.visible == always)
      return {always, select};
    step.maskWitnesses.insert({select->origin, condition->origin});
    terms.origin = condition->origin;
    Expr visible = terms.select(condition, a.visible, b.visible);
    if (a.visible->isConst(0) || b.visible->isConst(0))
      return {visible, a.visible->isConst(0) ? b.value : a.value};
    return {visible, terms.remake(select, {condition, a.value, b.value})};
  }

  Masked separate(Expr score, uint32_t hidden) {
    if (score->isConst(hidden))
      return {terms.truth(false), terms.constant(0, score->width)};
    if (opaque.contains(score) || score->is(Opcode::Dot) || score->args().empty())
      return {always, score};
    if (score->is(Opcode::Select) && !(score->arg(0)->uses & UsesData) && !isDrawn(score->arg(0)))
      return separateSelect(score, hidden);
    if (auto known = separated.find({score, hidden}); known != separated.end())
      return known->second;
    Expr visible = always;
    llvm::SmallVector<Expr, 3> args(score->args());
    for (auto [i, arg] : llvm::enumerate(args)) {
      std::optional<uint32_t> own = hidingOperand(score, i, hidden);
      Masked part = own ? separate(arg, *own) : Masked{always, arg};
      if (part.visible == always)
        continue;
      if (hidden && isScaled(score) && i < 2)
        step.scales.insert(args[1 - i]);
      visible = terms.both(visible, part.visible);
      arg = part.value;
    }
    return separated[{score, hidden}] = {visible,
                                         visible == always ? score : terms.remake(score, args)};
  }

  /// Moves to the step's mask the bounds on the key that `condition` implies, and gives the rest.
  Expr takeBounds(Expr condition) {
    Normalizer normal(algebra);
    Expr row = terms.argument(Argument::Row), key = terms.argument(Argument::Key);
    condition = normal(condition);
    for (Expr comparison : comparisonsOf(condition))
      for (Expr literal : {comparison, terms.negation(comparison)}) {
        if (!comparison->is(Opcode::SLt) ||
            !normal(assuming(terms, condition, terms.negation(literal)))->isConst(0))
          continue;
        Conjunction bound = toConjunction(algebra, literal);
        if (bound.inequalities.size() != 1)
          continue;
        auto [sum, constant] = *bound.inequalities.begin();
        Affine fit{sum.coefficient({row}), sum.coefficient({key})};
        fit.rest = sum + constant - Poly({row}, fit.perRow) - Poly({key}, fit.perColumn);
        if (std::abs(fit.perColumn) != 1 || fit.rest.uses() & UsesArgument)
          continue;
        step.mask.inequalities.push_back(fit);
        condition = normal(assuming(terms, condition, literal));
      }
    return condition;
  }

  Algebra &algebra;
  Terms &terms;
  Solver &solver;
  Scoring &step;
  Expr always;
  const Corner &corner;
  ArrayRef<ScoreInput> inputs;
  /// A read may be zero or -inf where it isn't made. That is no mask.
  llvm::DenseSet<Expr> opaque;
  llvm::DenseMap<std::pair<Expr, uint32_t>, Masked> separated;
};

} // namespace

void recovery::matchScores(Algebra &algebra, Solver &solver, const Corner &corner,
                           ArrayRef<ScoreInput> inputs, const Matrix &scores, uint32_t hidden,
                           Scoring &found) {
  ScoreMatcher(algebra, solver, corner, inputs, found).match(scores, hidden);
}

void recovery::addStartsLate(Terms &terms, Matrix &scores, const Matrix &products,
                             const Matrix &starts) {
  if (llvm::none_of(starts.elements, [](Expr start) { return start && !start->isConst(0); }))
    return;
  for (auto [score, product, start] :
       llvm::zip(scores.elements, products.elements, starts.elements)) {
    if (!product)
      continue;
    terms.origin = product->origin;
    score = replace(terms, score, product, terms.binary(Opcode::FAdd, product, start));
  }
}

bool recovery::collectScales(Expr scale, std::set<Expr, ById> &scales) {
  if (scale->is(Opcode::FMul)) {
    bool first = collectScales(scale->arg(0), scales);
    return collectScales(scale->arg(1), scales) && first;
  }
  if (scale->is(Opcode::Param))
    scales.insert(scale);
  if (auto value = std::bit_cast<float>(static_cast<uint32_t>(scale->value));
      scale->is(Opcode::Const) && (!std::isnormal(value) || value < 0))
    declineAt(scale, "not-online-softmax", "A scale of the scores is not positive.");
  return scale->is(Opcode::Param) || scale->is(Opcode::Const);
}
