#include "passes/recovery/prove/softmax/Step.h"

#include "passes/recovery/prove/scores/ScoreLoop.h"
#include "passes/recovery/prove/softmax/Powers.h"
#include "passes/recovery/prove/softmax/WeightMask.h"
#include "passes/recovery/symbolic/Rewrite.h"

using namespace resass;
using namespace resass::recovery;
using llvm::ArrayRef;

/// The tensor data in `term` that is not computed from `maximum`, or else `initial`.
static Expr handedInto(Expr term, Expr maximum, Expr initial) {
  auto seek = [&](Expr part) {
    return part == maximum                                   ? Visit::Stop
           : part->id < maximum->id || part->is(Opcode::Dot) ? Visit::Skip
                                                             : Visit::Descend;
  };
  Expr found =
      findOutside(term, maximum, [&](Expr part) { return part->width == 32 && !walk(part, seek); });
  return found ? found : initial;
}

/// Where the old maximum is the constant -inf, a test for -inf has been mistaken for it.
static Expr withTestsRestored(Terms &terms, Expr function, Expr old) {
  if (!function || !old->isConst(minusInfinity))
    return function;
  return Rewriter(terms, [&](Expr part) {
    return part->is(Opcode::FCmp) ? replace(terms, part, terms.argument(Argument::OldMax), old)
                                  : nullptr;
  })(function);
}

[[noreturn]] static void rejectSum(Expr term) {
  declineAt(term, "not-online-softmax", "A row's sum is not that of its weights, each taken once.");
}

namespace {

class StepReader {
public:
  StepReader(Algebra &algebra, Solver &solver, Raiser &raiser, Step &step)
      : algebra(algebra), terms(algebra.terms), solver(solver), raiser(raiser), step(step) {}

  void read(const Tile &output) {
    step.witnesses[OutputProduct] = output.witnesses;
    const Tile &product = readWeights(*output.inputs.front());
    if (step.divisor || origin != step.maximum)
      takeRowFactors();
    readRescaling(output.start);
    readFactors(product);
    Matrix scores = readMaximum(product);
    WeightMask mask(terms, step.weights, scores);
    step.floor = mask.finiteValue();
    Matrix plain = scores;
    for (Expr &score : plain.elements)
      score = mask.withInfinity(score);
    addStartsLate(terms, plain, product.terms, product.start);
    matchScores(algebra, solver, cornerOf(product, raiser.whileComputing()),
                ScoreInput{&product.terms, Argument::Product}, plain, minusInfinity, step);
    step.witnesses[ScoreFunction] = step.scoreWitnesses;
    step.witnesses[Masking] = step.maskWitnesses;
    if (step.divisor && !step.factor.empty())
      takeSumsFromFactors();
    readFunctions(scores, mask);
  }

private:
  /// Gives the product of queries and keys.
  const Tile &readWeights(const Tile &factor) {
    step.narrowed = factor.terms;
    step.weights.width = factor.terms.width;
    step.isKept = splitDropped(terms, factor.terms.at(0, 0)).first;
    for (Expr &element : step.narrowed.elements) {
      auto [isKept, kept] = splitDropped(terms, element);
      if (isKept != step.isKept || kept->uses & UsesArgument)
        declineAt(element, "dropout",
                  "Pseudo-random bits do more than choose alike between each weight and zero.");
      element = kept;
      if (!element->is(Opcode::FNarrow) || element->variant<Element>() != step.type)
        declineAt(element, "not-online-softmax",
                  "The first factor of the last product is not a rounded softmax weight.");
      step.witnesses[Narrowing].insert(element->origin);
      step.weights.elements.push_back(element->arg(0));
    }
    const Tile *product = nullptr;
    for (auto [input, uses] : llvm::zip(factor.inputs, factor.uses)) {
      bool isSum = input->is(Tile::Kind::Reduction) && !input->isMaximum;
      const Tile *&role = input->is(Tile::Kind::Product) ? product
                          : isSum                        ? step.divisor
                          : origin                       ? step.maximum
                                                         : origin;
      if (role || !(input->is(Tile::Kind::Product) || input->is(Tile::Kind::Reduction)))
        declineAt(*llvm::find_if(uses.elements, std::identity()), "not-online-softmax",
                  "The weights depend on more than a score and its row's maximum.");
      role = input;
    }
    step.maximum = step.maximum ? step.maximum : origin;
    if (!product || !step.maximum)
      declineAt(step.weights.at(0, 0), "not-online-softmax",
                "The weights don't use a row's maximum.");
    return *product;
  }

  /// Leaves the weights without their shift and their division.
  void takeRowFactors() {
    step.shifts.resize(origin != step.maximum ? step.weights.rows() : 0);
    for (auto [i, weight] : llvm::enumerate(step.weights.elements)) {
      size_t row = i / step.weights.width;
      Powers rest(weight);
      if (step.divisor)
        rest.multiply(Powers(step.divisor->terms.at(row, 0)));
      auto isShift = [&](const auto &factor) {
        return walk(factor.first, [&](Expr part) {
          return part == step.maximum->terms.at(row, 0)                      ? Visit::Stop
                 : part->is(Opcode::Dot) || part == origin->terms.at(row, 0) ? Visit::Skip
                                                                             : Visit::Descend;
        });
      };
      if (!step.shifts.empty()) {
        if (auto found = llvm::find_if(rest.factors, isShift);
            !step.shifts[row] && found != rest.factors.end())
          step.shifts[row] = found->first;
        rest.multiply(Powers(step.shifts[row] ? step.shifts[row] : weight), -1);
      }
      if (rest.factors.size() != 1 || rest != Powers(rest.factors.begin()->first))
        declineAt(weight, "not-online-softmax",
                  "A weight has another factor than its row's maximum and sum account for.");
      weight = rest.factors.begin()->first;
    }
  }

  /// Accumulators that are kept divided get back the last sum, and lose the new one.
  void takeSumsFromFactors() {
    std::vector<Expr> whole = step.factor;
    auto isExponential = [](Expr term) {
      return term->is(Opcode::FApprox) || term->is(Opcode::Select);
    };
    for (auto [factor, others] : llvm::zip(step.factor, step.divisor->start.elements))
      if (others->count == 1 && isScaled(others->arg(0)))
        factor = others->arg(0)->arg(!isExponential(others->arg(0)->arg(0)));
    Matrix before = step.previousSum(raiser, *step.divisor);
    for (auto [own, factor, old, sum] :
         llvm::zip(whole, step.factor, before.elements, step.divisor->terms.elements)) {
      if (Powers(own) != Powers(factor).multiply(Powers(wholeSum(old))).multiply(Powers(sum), -1))
        declineAt(own, "not-online-softmax",
                  "An accumulator is not rescaled as its row's maximum and sum have grown.");
    }
  }

  void readRescaling(const Matrix &starts) {
    step.previous.width = starts.width;
    if (starts.elements[mostCommon<Expr, ById>(starts.elements)]->isConst(0)) {
      for (Expr start : starts.elements)
        if (!start->isConst(0))
          declineAt(start, "irregular-element", "One accumulator doesn't start at zero.");
      step.previous = starts;
      return;
    }
    for (unsigned row = 0; row < starts.rows(); ++row) {
      ArrayRef<Expr> scaled = starts.row(row);
      std::vector<Expr> candidates;
      for (Expr element : scaled) {
        if (!element->is(Opcode::FMul))
          declineAt(element, "not-online-softmax", "An accumulator is not rescaled between steps.");
        llvm::copy_if(element->args(), std::back_inserter(candidates), [&](Expr operand) {
          return operand->is(Opcode::FApprox) || operand->is(Opcode::Select) ||
                 (step.divisor && operand->is(Opcode::FMul));
        });
      }
      Expr factor = candidates.empty() ? nullptr : candidates[mostCommon<Expr, ById>(candidates)];
      for (Expr element : scaled) {
        if (!llvm::is_contained(element->args(), factor))
          declineAt(element, "not-online-softmax",
                    "An accumulator is not rescaled by its row's exponential factor.");
        step.witnesses[Scaling].insert(element->origin);
        step.previous.elements.push_back(element->arg(element->arg(0) == factor));
      }
      step.factor.push_back(factor);
    }
  }

  void readFactors(const Tile &product) {
    step.witnesses[ScoreProduct] = product.witnesses;
    checkScoreProduct(product, step.type);
    step.queries = product.inputs[0];
    step.keys = product.inputs[1];
  }

  /// Gives the scores. Besides them, a maximum takes only the last one.
  Matrix readMaximum(const Tile &product) {
    const Tile &maximum = *step.maximum;
    step.witnesses[Maximum] = maximum.witnesses;
    step.scales = maximum.scales;
    Expr lowest = terms.constant(minusInfinity);
    Matrix scores = maximum.inputs.front()->terms;
    std::ranges::replace(scores.elements, nullptr, lowest);
    for (auto [row, others] : llvm::enumerate(maximum.start.elements)) {
      llvm::SmallVector<Expr, 2> olds(others->args());
      auto least = llvm::find_if(olds, [](Expr old) { return old->is(Opcode::Const); });
      Expr own = llvm::all_equal(olds) || least == olds.end() ? nullptr : *least;
      llvm::erase(olds, own);
      if (!llvm::all_equal(olds) || (row && own != step.least))
        declineAt(maximum.terms.at(row, 0), "not-online-softmax",
                  "A row's maximum includes something that is not one of its scores.");
      step.least = own;
      Expr old = step.taken.emplace_back(olds.empty() ? lowest : olds.front());
      if (raiser.carriesLogSums() && !step.factor.empty())
        old = handedInto(step.factor[row], maximum.terms.at(row, 0), old);
      step.oldMax.elements.push_back(old);
      Expr &blank = step.blank.emplace_back();
      for (auto [weight, dot] : llvm::zip(step.weights.row(row), product.terms.row(row))) {
        blank = dot || blank ? blank : weight;
        if (!dot && weight != blank)
          declineAt(weight, "irregular-element", "A weight doesn't depend on a score of its own.");
      }
    }
    return scores;
  }

  void readFunctions(const Matrix &scores, const WeightMask &mask) {
    ArrayRef<Expr> origins = origin->terms.elements, maxima = step.maximum->terms.elements;
    Function weight(algebra, "the weights");
    step.zeroesHidden = true;
    for (auto [i, element] : llvm::enumerate(step.weights.elements)) {
      Expr max = origins[i / scores.width];
      if (element == step.blank[i / scores.width])
        continue;
      auto [power, score] = mask.unmask(element, scores.elements[i], max);
      step.zeroesHidden &= power != element;
      weight.add(power, {{score, Argument::Score}, {max, Argument::Max}});
    }
    step.weight = weight.finish(1);
    for (auto [blank, max] : llvm::zip(step.blank, origins)) {
      Expr hidden = replace(terms, step.weight, terms.argument(Argument::Score),
                            terms.constant(minusInfinity));
      if (blank && blank != replace(terms, hidden, terms.argument(Argument::Max), max))
        declineAt(blank, "irregular-element", "A weight doesn't depend on a score of its own.");
    }
    step.witnesses[Weighting] = weight.witnesses;
    auto readFactor = [&](ArrayRef<Expr> factors, ArrayRef<Expr> olds) {
      Function rescale(algebra, "the rescaling");
      for (auto [factor, old, max] : llvm::zip(factors, olds, maxima))
        rescale.add(factor, {{old, Argument::OldMax}, {max, Argument::Max}});
      step.witnesses[Rescaling].insert(rescale.witnesses.begin(), rescale.witnesses.end());
      return factors.empty() ? nullptr : rescale.finish(1);
    };
    step.shift = readFactor(step.shifts, origins);
    step.rescale = withTestsRestored(terms, readFactor(step.factor, step.oldMax.elements),
                                     step.oldMax.at(0, 0));
  }

  Algebra &algebra;
  Terms &terms;
  Solver &solver;
  Raiser &raiser;
  Step &step;
  /// The maximum that the exponents start from.
  const Tile *origin = nullptr;
};

} // namespace

Step::Step(Algebra &algebra, Solver &solver, Raiser &raiser, const Tile &output)
    : values(output.inputs[1]), type(output.terms.at(0, 0)->variant<Element>()) {
  StepReader(algebra, solver, raiser, *this).read(output);
}

std::vector<llvm::SmallVector<Expr>> Step::besidesWeights(const Tile &sum) {
  if (!sum.is(Tile::Kind::Reduction) || sum.isMaximum)
    rejectSum(sum.terms.at(0, 0));
  auto isRounded = [&](Expr summand, size_t place) {
    return summand->is(Opcode::FWiden) && summand->variant<Element>() == type &&
           summand->arg(0) == narrowed.elements[place];
  };
  const Matrix &summands = sum.inputs.front()->terms;
  if (summands.width != weights.width)
    rejectSum(sum.terms.at(0, 0));
  for (auto [place, summand] : llvm::enumerate(summands.elements)) {
    Expr own = weights.elements[place];
    if (!summand && own == blank[place / weights.width])
      continue;
    if (summand && !sumsRounded)
      sumsRounded = !divisor && isRounded(summand, place);
    auto isWeight = [&] {
      return shifts.empty()
                 ? summand == own
                 : Powers(summand) == Powers(own).multiply(Powers(shifts[place / weights.width]));
    };
    if (!summand || !(*sumsRounded ? isRounded(summand, place) : isWeight()))
      rejectSum(summand ? summand : own);
  }
  witnesses[Summing].insert(sum.witnesses.begin(), sum.witnesses.end());

  std::vector<llvm::SmallVector<Expr>> rows;
  for (auto [others, hidden] : llvm::zip(sum.start.elements, blank))
    llvm::erase_if(rows.emplace_back(others->args()), [&](Expr other) {
      // A first step may rescale by a constant zero.
      return (isScaled(other) && other->arg(0)->isConst(0) && other->arg(1)->isConst(0)) ||
             other == hidden ||
             (other->is(Opcode::FWiden) && other->arg(0)->is(Opcode::FNarrow) &&
              other->arg(0)->arg(0) == hidden);
    });
  return rows;
}

Matrix Step::previousSum(Raiser &raiser, const Tile &sum) {
  Matrix before{{}, 1};
  for (auto [row, others] : llvm::enumerate(besidesWeights(sum))) {
    Expr scale = factor.empty() ? nullptr : factor[row];
    std::vector<Expr> parts;
    for (Expr other : others) {
      if (!isScaled(other) || !llvm::is_contained(other->args().take_front(2), scale))
        rejectSum(other);
      parts.push_back(other->arg(other->arg(0) == scale));
    }
    before.elements.push_back(raiser.sumOfParts(std::move(parts)));
  }
  return before;
}

Matrix Step::previousLogSum(Algebra &algebra, const Tile &sum) {
  Matrix before{{}, 1};
  Function function(algebra, "the rescaling");
  Expr specimen = nullptr;
  for (auto [row, others] : llvm::enumerate(besidesWeights(sum))) {
    if (others.size() > 1 || divisor)
      rejectSum(sum.terms.at(row, 0));
    Expr max = maximum->terms.at(row, 0),
         &old = before.elements.emplace_back(algebra.terms.constant(minusInfinity));
    if (others.empty())
      continue;
    specimen = old = handedInto(others.front(), max, taken[row]);
    function.add(others.front(), {{old, Argument::OldMax}, {max, Argument::Max}});
  }
  Expr own = specimen ? withTestsRestored(algebra.terms, function.finish(1), specimen) : regain;
  if (regain && own != regain)
    rejectSum(own);
  regain = own;
  witnesses[Summing].insert(function.witnesses.begin(), function.witnesses.end());
  return before;
}

const Tile &Step::sumUnder(Raiser &raiser, const Tile &logSum) {
  if (!logSum.is(Tile::Kind::Map) || logSum.inputs.size() != 2 ||
      logSum.inputs.front()->terms.elements != maximum->terms.elements)
    declineAt(logSum.terms.at(0, 0), "not-online-softmax",
              "What a step hands on is not its maximum plus the logarithm of its sum.");
  logSums.insert(raiser.functionOf(logSum, {Argument::Max, Argument::Sum}, "the log-sum-exp",
                                   witnesses[Summing]));
  return *logSum.inputs.back();
}
