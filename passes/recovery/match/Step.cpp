#include "passes/recovery/match/Step.h"

#include "passes/recovery/match/Scores.h"
#include "passes/recovery/match/WeightMask.h"
#include "passes/recovery/symbolic/Rewrite.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/SmallVectorExtras.h"

using namespace resass;
using namespace resass::recovery;
using llvm::ArrayRef;

Product recovery::unchain(Terms &terms, Expr dot, Witnesses *witnesses) {
  llvm::SmallVector<Expr, 16> left, right;
  Expr link = dot;
  for (; link->is(Opcode::Dot) && link->value == dot->value; link = link->arg(2)) {
    left.push_back(link->arg(0));
    right.push_back(link->arg(1));
    if (witnesses)
      witnesses->insert(link->origin);
  }
  terms.origin = dot->origin;
  return {terms.make(Opcode::List, 0, left), terms.make(Opcode::List, 0, right), link};
}

static std::vector<Expr> elementsOf(Terms &terms, Expr operand) {
  std::vector<Expr> elements;
  for (Expr line : operand->args())
    for (Expr pair : line->args()) {
      terms.origin = line->origin;
      elements.push_back(terms.half(pair, 0));
      elements.push_back(terms.half(pair, 1));
    }
  return elements;
}

static bool isDot(Expr term) { return term->is(Opcode::Dot); }

/// The maximum that `term` multiplies by a number that no step changes, or null.
static Expr scaledMaximum(Expr term) {
  for (unsigned i = 0; term->is(Opcode::FMul) && i < 2; ++i)
    if (term->arg(i)->is(Opcode::FMax) && !(term->arg(1 - i)->uses & (UsesData | UsesIteration)))
      return term->arg(i);
  return nullptr;
}

namespace {

/// A matrix product: the operand of each row and column, and what each element starts from.
struct Factors {
  std::vector<Expr> rows, columns;
  Matrix starts;
};

class StepMatcher {
public:
  StepMatcher(Algebra &algebra, Solver &solver, Step &step)
      : algebra(algebra), terms(algebra.terms), solver(solver), step(step) {}

  void match(const Matrix &accumulators) {
    step.type = accumulators.elements.front()->variant<HalfType>();
    Factors output = factorize(accumulators, OutputProduct);
    std::vector<unsigned> keyOrder = placeValues(output.columns);
    readWeights(output.rows, keyOrder);
    readRescaling(output.starts);
    Matrix products{{}, step.weights.width}, scores{{}, step.weights.width};
    for (unsigned row = 0; row < step.weights.rows(); ++row)
      readMaximum(row, products, scores);
    Matrix starts = placeQueriesAndKeys(products);
    WeightMask mask(terms, step.weights, scores);
    step.floor = mask.finiteValue();
    matchScores(algebra, solver, products, respell(scores, mask, products, starts), step);
    readFunctions(scores, mask);
  }

private:
  /// The operand that most of `operands` are. All must be.
  Expr commonOperand(ArrayRef<Expr> operands, ArrayRef<Expr> dots) {
    auto present = llvm::filter_to_vector(operands, std::identity());
    if (present.empty())
      declineAt(step.max.front(), "irregular-element", "A step uses no score of one row or key.");
    Expr usual = present[mostCommon<Expr, ById>(present)];
    for (auto [operand, dot] : llvm::zip(operands, dots)) {
      if (!operand || operand == usual)
        continue;
      Expr link = dot;
      for (auto [own, expected] : llvm::zip(operand->args(), usual->args()))
        if (own != expected || !link->arg(2)->is(Opcode::Dot))
          break;
        else
          link = link->arg(2);
      declineAt(link, "irregular-product",
                "An element of a matrix product has other operands than its row or column.");
    }
    return usual;
  }

  Factors factorize(const Matrix &matrix, Role role) {
    Factors factors{.starts = {{}, matrix.width}};
    std::vector<Expr> lefts, rights;
    for (Expr element : matrix.elements) {
      if (element && (!isDot(element) || element->variant<HalfType>() != step.type))
        declineAt(element, "irregular-product",
                  "An accumulator is not the result of the same product as the others.");
      Product product = element ? unchain(terms, element, &step.witnesses[role]) : Product{};
      lefts.push_back(product.left);
      rights.push_back(product.right);
      factors.starts.elements.push_back(product.start);
    }
    for (unsigned row = 0; row < matrix.rows(); ++row)
      factors.rows.push_back(
          commonOperand(ArrayRef(lefts).slice(row * matrix.width, matrix.width),
                        ArrayRef(matrix.elements).slice(row * matrix.width, matrix.width)));
    for (unsigned column = 0; column < matrix.width; ++column) {
      std::vector<Expr> operands, dots;
      for (unsigned row = 0; row < matrix.rows(); ++row) {
        operands.push_back(rights[row * matrix.width + column]);
        dots.push_back(matrix.at(row, column));
      }
      factors.columns.push_back(commonOperand(operands, dots));
    }
    return factors;
  }

  /// Places the elements of `operands`, each of which must be one row or one column of a tile, in
  /// the order in which they are given. Gives where along it each of an operand's elements lies.
  std::vector<unsigned> placeOperands(ArrayRef<Expr> operands, bool areRows, Placement &placement,
                                      const std::string &what, Function *function = nullptr) {
    std::vector<Access> reads;
    // A head size that isn't a power of two is padded with features that are zero in every row.
    std::vector<unsigned> kept;
    for (auto [i, element] : llvm::enumerate(elementsOf(terms, operands.front())))
      if (!areRows || !element->isConst(0))
        kept.push_back(i);
    size_t length = kept.size();
    for (Expr operand : operands) {
      if (operand->count != operands.front()->count || kept.empty())
        declineAt(operand, "irregular-product", "The sums of a product differ in length.");
      for (auto [i, element] : llvm::enumerate(elementsOf(terms, operand))) {
        if (length < 16 * size_t{operand->count} && !llvm::binary_search(kept, i)) {
          if (!element->isConst(0))
            declineAt(element, "irregular-element", "Only some rows of " + what + " are padded.");
          continue;
        }
        Expr widened = function && element->is(Opcode::FNarrow) && !(element->uses & UsesData)
                           ? findFirst(element, Opcode::FWiden)
                           : nullptr;
        Expr read =
            widened && widened->variant<HalfType>() == step.type ? widened->arg(0) : element;
        reads.push_back(readOf(terms, read, what));
        if (function)
          function->add(element, {{read, Argument::Product}});
      }
    }
    std::vector<unsigned> order;
    auto checkOrder = [&](const Placement &found) {
      for (auto [i, position] : llvm::enumerate(found.positions)) {
        unsigned row = position / found.width, column = position % found.width;
        if (i < length)
          order.push_back(areRows ? column : row);
        if ((areRows ? row : column) != i / length || (areRows ? column : row) != order[i % length])
          declineAt(operands[i / length]->arg(kept[i % length] / 16), "irregular-product",
                    "A product takes an element of " + what + " from the wrong row or column.");
      }
    };
    placement = place(algebra, reads, areRows ? length : operands.size(), 2, what, checkOrder);
    std::vector<unsigned> places(16 * size_t{operands.front()->count}, UINT_MAX);
    for (auto [i, place] : llvm::zip(kept, order))
      places[i] = place;
    return places;
  }

  std::vector<unsigned> placeValues(ArrayRef<Expr> columns) {
    return placeOperands(columns, false, step.values, "the values");
  }

  void readWeights(ArrayRef<Expr> rows, ArrayRef<unsigned> keyOrder) {
    step.weights = {std::vector<Expr>(rows.size() * keyOrder.size()),
                    static_cast<unsigned>(keyOrder.size())};
    for (auto [row, operand] : llvm::enumerate(rows))
      for (auto [key, element] : llvm::zip_equal(keyOrder, elementsOf(terms, operand))) {
        if (!element->is(Opcode::FNarrow) || element->variant<HalfType>() != step.type)
          declineAt(element, "not-attention",
                    "The left operand of the last product is not a rounded softmax weight.");
        step.witnesses[Narrowing].insert(element->origin);
        step.weights.elements[row * keyOrder.size() + key] = element->arg(0);
      }
  }

  void readRescaling(const Matrix &starts) {
    step.previous.width = starts.width;
    if (starts.elements[mostCommon<Expr, ById>(starts.elements)]->isConst(0)) {
      for (Expr start : starts.elements)
        if (!start->isConst(0))
          declineAt(start, "irregular-element", "One accumulator doesn't start at zero.");
      return;
    }
    for (unsigned row = 0; row < starts.rows(); ++row) {
      ArrayRef<Expr> scaled = ArrayRef(starts.elements).slice(row * starts.width, starts.width);
      std::vector<Expr> candidates;
      for (Expr element : scaled) {
        if (!element->is(Opcode::FMul))
          declineAt(element, "not-online-softmax", "An accumulator is not rescaled between steps.");
        llvm::copy_if(element->args(), std::back_inserter(candidates), [](Expr operand) {
          return operand->is(Opcode::FApprox) || operand->is(Opcode::Select);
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

  /// Finds the row's maximum, and among its operands each key's score.
  void readMaximum(unsigned row, Matrix &products, Matrix &scores) {
    unsigned keys = step.weights.width;
    ArrayRef<Expr> weights = ArrayRef(step.weights.elements).slice(row * keys, keys);
    std::vector<Expr> candidates;
    for (Expr weight : weights)
      walk(weight, [&](Expr part) {
        if (part->is(Opcode::FMax) && part->uses & UsesData)
          candidates.push_back(part);
        bool isClosed = part->is(Opcode::FMax) || isDot(part) || !(part->uses & UsesData);
        return isClosed ? Visit::Skip : Visit::Descend;
      });
    if (candidates.empty())
      declineAt(weights.front(), "not-online-softmax", "The weights don't use a row's maximum.");
    Expr max = candidates[mostCommon<Expr, ById>(candidates)], old = nullptr;
    step.max.push_back(max);
    // The others that weights take belong to single scores, as where those are clamped.
    llvm::SmallDenseSet<Expr> clamps(llvm::from_range, candidates);
    clamps.erase(max);
    auto isMaximum = [&](Expr term) { return term->is(Opcode::FMax) && !clamps.contains(term); };
    if (!step.factor.empty()) {
      old = findOutside(step.factor[row], max,
                        [&](Expr term) { return isMaximum(term) || term->is(Opcode::Carried); });
      // The first step may start from a constant, or from a sink's score.
      for (Expr operand : max->args())
        if (!old && !(operand->uses & UsesData))
          old = operand;
      if (!old)
        declineAt(step.factor[row], "not-online-softmax",
                  "The rescaling doesn't depend on the previous maximum.");
      step.oldMax.push_back(old);
    }

    llvm::DenseMap<Expr, unsigned> keyOf;
    Expr &blank = step.blank.emplace_back();
    for (auto [key, weight] : llvm::enumerate(weights)) {
      Expr product = findOutside(weight, max, isDot);
      if (!product && !blank)
        blank = weight;
      if (product ? !keyOf.try_emplace(product, key).second : weight != blank)
        declineAt(weight, "irregular-element", "A weight doesn't depend on a score of its own.");
      products.elements.push_back(product);
    }
    scores.elements.resize(scores.elements.size() + keys);
    llvm::MutableArrayRef<Expr> found = llvm::MutableArrayRef(scores.elements).take_back(keys);
    bool includesOld = !old;
    // A positive scale may be applied to the maximum of the scores instead of to each.
    std::function<void(Expr, Expr)> collect = [&](Expr root, Expr scaling) {
      walk(root, [&](Expr node) {
        if (node == old || !isMaximum(node))
          return Visit::Skip;
        step.witnesses[Maximum].insert(node->origin);
        for (Expr operand : node->args()) {
          includesOld |= operand == old && !scaling;
          if ((operand == old && !scaling) || (operand != old && isMaximum(operand)) ||
              operand->isConst(minusInfinity))
            continue;
          if (Expr inner = scaling ? nullptr : scaledMaximum(operand);
              inner && inner != old && isMaximum(inner)) {
            step.scales.insert(operand->arg(operand->arg(0) == inner));
            collect(inner, operand);
            continue;
          }
          auto key = keyOf.find(findOutside(operand, nullptr, isDot));
          Expr score =
              !scaling ? operand
                       : terms.remake(scaling, {operand, scaling->arg(scaling->arg(0) == root)});
          if (key == keyOf.end() || (found[key->second] && found[key->second] != score))
            declineAt(operand->is(Opcode::FMin) ? operand : node, "not-online-softmax",
                      "A row's maximum includes something that is not one of its scores.");
          found[key->second] = score;
        }
        return Visit::Descend;
      });
    };
    collect(max, nullptr);
    for (auto [score, weight] : llvm::zip(found, weights))
      if (weight == blank)
        score = terms.constant(minusInfinity);
    if (!includesOld || llvm::is_contained(found, nullptr))
      declineAt(max, "not-online-softmax", "A row's maximum leaves out one of its scores.");
  }

  /// Gives what each product was added to.
  Matrix placeQueriesAndKeys(const Matrix &products) {
    Factors factors = factorize(products, ScoreProduct);
    for (auto [product, start] : llvm::zip(products.elements, factors.starts.elements))
      if (start && start->uses & (UsesData | UsesUndefined))
        declineAt(product, "irregular-product", "A score starts from tensor data.");
    Function query(algebra, "the queries");
    if (placeOperands(factors.rows, true, step.queries, "the queries", &query) !=
        placeOperands(factors.columns, true, step.keys, "the keys"))
      declineAt(factors.rows.front(), "irregular-product",
                "A product pairs different features of the queries and the keys.");
    step.query = query.finish(step.queries.width);
    step.witnesses[Preparing] = query.witnesses;
    if (step.query->uses & (UsesBlock | UsesIteration) || findFirst(step.query, Opcode::IToF))
      declineAt(step.query, "irregular-element",
                "What is done to the queries depends on an index.");
    for (const Placement *placement : {&step.queries, &step.keys})
      if (!placement->padsWithZeros)
        declineAt(placement->source, "irregular-condition",
                  "Features that are not read enter the scores without being cleared.");
    return std::move(factors.starts);
  }

  /// The scores with -inf for hidden keys, and with what a product starts from added after it.
  Matrix respell(Matrix scores, const WeightMask &mask, const Matrix &products,
                 const Matrix &starts) {
    bool adds = llvm::any_of(starts.elements, [](Expr e) { return e && !e->isConst(0); });
    for (auto [score, product, start] :
         llvm::zip(scores.elements, products.elements, starts.elements)) {
      score = mask.withInfinity(score);
      if (!adds || !product)
        continue;
      terms.origin = product->origin;
      score = replace(terms, score, product, terms.binary(Opcode::FAdd, product, start));
    }
    return scores;
  }

  void readFunctions(const Matrix &scores, const WeightMask &mask) {
    Function weight(algebra, "the weights");
    step.zeroesHidden = true;
    for (auto [i, element] : llvm::enumerate(step.weights.elements)) {
      Expr max = step.max[i / scores.width];
      if (element == step.blank[i / scores.width])
        continue;
      auto [power, score] = mask.unmask(element, scores.elements[i], max);
      step.zeroesHidden &= power != element;
      weight.add(power, {{score, Argument::Score}, {max, Argument::Max}});
    }
    step.weight = weight.finish(1);
    for (auto [blank, max] : llvm::zip(step.blank, step.max)) {
      Expr hidden = replace(terms, step.weight, terms.argument(Argument::Score),
                            terms.constant(minusInfinity));
      if (blank && blank != replace(terms, hidden, terms.argument(Argument::Max), max))
        declineAt(blank, "irregular-element", "A weight doesn't depend on a score of its own.");
    }
    step.witnesses[Weighting] = weight.witnesses;
    if (step.factor.empty())
      return;
    Function rescale(algebra, "the rescaling");
    for (auto [factor, old, max] : llvm::zip(step.factor, step.oldMax, step.max))
      rescale.add(factor, {{old, Argument::OldMax}, {max, Argument::Max}});
    step.rescale = rescale.finish(1);
    // Where the old maximum is the constant -inf, a test for -inf has been mistaken for it.
    if (Expr old = step.oldMax.front(); old->isConst(minusInfinity))
      step.rescale = Rewriter(terms, [&](Expr part) {
        return part->is(Opcode::FCmp) ? replace(terms, part, terms.argument(Argument::OldMax), old)
                                      : nullptr;
      })(step.rescale);
    step.witnesses[Rescaling] = rescale.witnesses;
  }

  Algebra &algebra;
  Terms &terms;
  Solver &solver;
  Step &step;
};

} // namespace

std::unique_ptr<Step> recovery::matchStep(Algebra &algebra, Solver &solver,
                                          const Matrix &accumulators) {
  auto step = std::make_unique<Step>();
  StepMatcher(algebra, solver, *step).match(accumulators);
  return step;
}

std::vector<Expr> Step::previousSum(unsigned row, ArrayRef<Expr> parts) {
  ArrayRef<Expr> own = ArrayRef(weights.elements).slice(row * weights.width, weights.width);
  llvm::DenseSet<Expr> missing(own.begin(), own.end()), seen;
  Expr scale = isFirst() ? nullptr : factor[row];
  missing.erase(blank[row]);
  std::function<bool(Expr)> isBlank = [&](Expr summand) {
    return summand->isConst(0) || summand == blank[row] ||
           (blank[row] && summand->is(Opcode::FAdd) && llvm::all_of(summand->args(), isBlank));
  };
  std::vector<Expr> earlier;
  // Each summand with the addition that takes it.
  std::vector<std::pair<Expr, Expr>> pending;
  for (Expr part : parts)
    pending.emplace_back(part, part);
  while (!pending.empty()) {
    auto [summand, sum] = pending.back();
    pending.pop_back();
    if (missing.erase(summand) || isBlank(summand))
      continue;
    bool isScaled = (summand->is(Opcode::FMul) || summand->is(Opcode::FFma)) &&
                    llvm::is_contained(summand->args().take_front(2), scale);
    if (!(isScaled || summand->is(Opcode::FAdd)) || !seen.insert(summand).second)
      declineAt(summand->op >= Opcode::FAdd && summand->op <= Opcode::FMax ? summand : sum,
                "not-online-softmax", "A row's sum is not that of its weights, each taken once.");
    witnesses[Summing].insert(summand->origin);
    if (isScaled)
      earlier.push_back(summand->arg(summand->arg(0) == scale));
    for (Expr operand : summand->args().drop_front(isScaled ? 2 : 0))
      pending.emplace_back(operand, summand);
  }
  for (Expr weight : own)
    if (missing.count(weight))
      declineAt(weight, "not-online-softmax", "A weight is missing from its row's sum.");
  llvm::sort(earlier, ById());
  return earlier;
}
