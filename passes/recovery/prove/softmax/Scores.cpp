#include "passes/recovery/prove/softmax/Scores.h"

#include "passes/recovery/raise/Pattern.h"
#include "passes/recovery/raise/Spelling.h"
#include "passes/recovery/symbolic/Normal.h"
#include "support/Error.h"

using namespace resass;
using namespace resass::recovery;

namespace {

/// `visible ? value : -inf`
struct Masked {
  Expr visible, value;
};

class ScoreMatcher {
public:
  ScoreMatcher(Algebra &algebra, Solver &solver, Step &step)
      : algebra(algebra), terms(algebra.terms), solver(solver), step(step),
        always(terms.truth(true)), corner{rowNumber(firstLoad(*step.queries).placement),
                                          rowNumber(firstLoad(*step.keys).placement)} {}

  void match(const Matrix &products, const Matrix &scores) {
    Function function(algebra, "the scores");
    size_t specimen = llvm::find_if(products.elements, std::identity()) - products.elements.begin();
    std::vector<Expr> sources;
    Matrix visible{{}, scores.width}, values{{}, scores.width};
    for (auto [product, score] : llvm::zip(products.elements, scores.elements)) {
      Masked parts = separate(score);
      visible.elements.push_back(parts.visible);
      // Any value will do behind a constant -inf.
      sources.push_back(product ? product : products.elements[specimen]);
      values.elements.push_back(product ? parts.value : separate(scores.elements[specimen]).value);
      function.add(values.elements.back(), {{sources.back(), Argument::Product}});
      step.hides |= parts.visible != always;
    }
    step.witnesses[Scoring] = function.witnesses;
    // The direct fits are cheap, and when all fails they name the odd element best.
    try {
      step.score = function.finish(scores.width);
    } catch (const Decline &) {
      if (!fitRespelled(values, sources))
        throw;
    }
    step.score = withoutZeros(step.score);
    try {
      step.mask =
          fitArea(algebra, visible.elements, scores.width, scores.elements, corner.key, "the mask");
    } catch (const Decline &) {
      Rewriter findQuotients = findingQuotients(algebra);
      llvm::transform(visible.elements, visible.elements.begin(), std::ref(findQuotients));
      Expr condition = fitPattern(algebra, solver, corner, visible);
      if (!condition)
        throw;
      terms.origin = condition->origin;
      step.score = terms.select(takeBounds(condition), step.score, terms.constant(minusInfinity));
      step.hasPattern = true;
    }
  }

private:
  /// Sets the step's score function, for elements that the compiler has spelled in several ways.
  bool fitRespelled(Matrix &values, llvm::ArrayRef<Expr> products) {
    Rewriter unfuse = unfusing(terms), findQuotients = findingQuotients(algebra);
    Function function(algebra, "the scores");
    bool wasFused = false;
    for (auto [value, product] : llvm::zip(values.elements, products)) {
      value = replace(terms, value, product, terms.argument(Argument::Product));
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

  Masked separateSelect(Expr select) {
    Expr condition = select->arg(0);
    Masked a = separate(select->arg(1)), b = separate(select->arg(2));
    if (a.visible == always && b.visible == always)
      return {always, select};
    step.witnesses[Masking].insert({select->origin, condition->origin});
    terms.origin = condition->origin;
    Expr visible = terms.select(condition, a.visible, b.visible);
    if (a.visible->isConst(0) || b.visible->isConst(0))
      return {visible, a.visible->isConst(0) ? b.value : a.value};
    return {visible, terms.remake(select, {condition, a.value, b.value})};
  }

  /// -inf may be selected, added, or scaled by a positive number.
  Masked separate(Expr score) {
    if (score->isConst(minusInfinity))
      return {terms.truth(false), terms.constant(0)};
    if (score->is(Opcode::Select) && !(score->arg(0)->uses & UsesData))
      return separateSelect(score);
    if (!score->is(Opcode::FAdd) && !score->is(Opcode::FMul) && !score->is(Opcode::FFma))
      return {always, score};
    if (auto known = separated.find(score); known != separated.end())
      return known->second;
    Expr visible = always;
    llvm::SmallVector<Expr, 3> args(score->args());
    for (auto [i, arg] : llvm::enumerate(args)) {
      bool isFactor = !score->is(Opcode::FAdd) && i < 2;
      if (isFactor && (!(arg->uses & UsesData) || args[1 - i]->uses & (UsesData | UsesIteration)))
        continue;
      Masked part = separate(arg);
      if (part.visible == always)
        continue;
      if (isFactor)
        step.scales.insert(args[1 - i]);
      visible = terms.both(visible, part.visible);
      arg = part.value;
    }
    return separated[score] = {visible, terms.remake(score, args)};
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
  Step &step;
  Expr always;
  Corner corner;
  llvm::DenseMap<Expr, Masked> separated;
};

} // namespace

void recovery::matchScores(Algebra &algebra, Solver &solver, const Matrix &products,
                           const Matrix &scores, Step &step) {
  ScoreMatcher(algebra, solver, step).match(products, scores);
}
