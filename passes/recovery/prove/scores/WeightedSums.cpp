// Sums of values, each weighed by a function of its own scores:
//
//   S1 = Q1 K1^T, S2 = ...     O' = O + narrow(weight(S1, S2, ..., row, key)) V
//
// No weight depends on another key, so any steps will do. Attention's gradients are like this, and
// so is attention without a softmax.

#include "passes/recovery/prove/Accumulators.h"
#include "passes/recovery/prove/RangeGuards.h"
#include "passes/recovery/prove/scores/ScoreLoop.h"
#include "passes/recovery/prove/scores/Stepping.h"
#include "support/Error.h"
#include "llvm/ADT/Sequence.h"

using namespace resass;
using namespace resass::recovery;
using llvm::ArrayRef;

namespace {

/// A weight's inputs are loads, and under the names before theirs, products and earlier weights.
constexpr size_t mostOfEach = firstLoadName / 2;

class WeightedSumProver : ScoreLoop {
public:
  WeightedSumProver(Raised &raised, const SumsByPath &sums)
      : ScoreLoop(raised, /*hidden=*/0), sums(sums),
        accumulators(sums.at(traces.front().path).results.size()) {}

  TileProgram prove() {
    if (accumulators.size() > mostOfEach)
      declineAt(traces.front().stores.front().placement.source, "irregular-element",
                "An output is no function of whole products.");
    for (auto [number, accumulator] : llvm::enumerate(accumulators))
      for (const Trace &trace : traces)
        if (!trace.stores.empty())
          cover(trace, number, accumulator);
    checkSums(outputs, formulas, raiser, sums,
              llvm::map_to_vector(accumulators, std::mem_fn(&Accumulator::initial)));
    for (Accumulator &accumulator : accumulators)
      findWindow(accumulator);
    describe();
    describeConditions(scales, {"sums", "the loop only adds weighted values, so its results don't "
                                        "depend on how the keys are blocked"});
    return std::move(program);
  }

private:
  struct ScoreProduct {
    std::array<Expr, 2> factors;
    Witnesses witnesses;
  };

  struct Accumulator {
    Expr initial = nullptr, values = nullptr, weight = nullptr;
    /// The loads along keys, in the order of the segments' reads.
    llvm::SetVector<unsigned> reads;
    std::vector<Coverage> coverages;
    Witnesses witnesses, scoring;
  };

  /// A step's weights as terms, and the tiles that they are a function of.
  struct Weights {
    Matrix terms;
    llvm::SmallVector<std::pair<const Tile *, const Matrix *>> inputs;
    std::optional<Scoring> scoring;
    llvm::SmallVector<Argument> names;
  };

  Weights &weightsOf(const Trace &trace, const Tile &product) {
    const Tile &factor = *product.inputs.front();
    auto [entry, isNew] = steps.try_emplace(&factor, factor.terms);
    Weights &weights = entry->second;
    if (!isNew)
      return weights;
    auto addInputs = [&](const Tile &tile) {
      if (!tile.is(Tile::Kind::Map))
        weights.inputs.emplace_back(&tile, &tile.terms);
      for (auto [input, uses] : llvm::zip(tile.inputs, tile.uses))
        weights.inputs.emplace_back(input, &uses);
    };
    addInputs(factor);
    if (weights.inputs.empty() || !weights.inputs.front().first->is(Tile::Kind::Product))
      declineAt(product.terms.at(0, 0), "irregular-product",
                "The first factor of the last product is no function of scores.");
    for (auto [input, uses] : llvm::to_vector(weights.inputs)) {
      if (!input->is(Tile::Kind::Product))
        continue;
      checkScoreProduct(*input, type);
      addStartsLate(terms, weights.terms, *uses, input->start);
      if (llvm::any_of(input->start.elements, [](Expr e) { return e && e->uses & UsesLoad; }))
        addInputs(raiser.raise(input->start, {{&trace.stores.front().placement.rowSide}}));
    }
    return weights;
  }

  Argument nameProduct(const Trace &trace, const Tile &product, Accumulator &accumulator,
                       Segment &segment) {
    std::array factors = {readFactor(trace, Queries, *product.inputs[0], segment, {}, preparing),
                          readFactor(trace, Keys, *product.inputs[1], segment, {}, preparing)};
    segment.note(accumulator.reads, factors[1]->value, keyReadOf(*product.inputs[1], 0));
    size_t number = std::ranges::find(products, factors, &ScoreProduct::factors) - products.begin();
    if (number == mostOfEach)
      declineAt(firstLoad(*product.inputs[1]).placement.source, "irregular-address",
                "One step reads a factor unlike the rest.");
    if (number == products.size())
      products.push_back({factors});
    products[number].witnesses.insert(product.witnesses.begin(), product.witnesses.end());
    return inputNumbered(number);
  }

  void readWeights(const Trace &trace, Weights &weights, Accumulator &accumulator,
                   Segment &segment) {
    auto nameOf = [&](const Tile &input) {
      return input.is(Tile::Kind::Product) ? nameProduct(trace, input, accumulator, segment)
                                           : Formulas::refuse(input);
    };
    auto onKeyRead = [&](const Tile &load, Argument name, const Poly &) {
      if (load.repeats[1] > 1)
        declineAt(load.placement.source, "irregular-address", "Several keys share an input.");
      segment.note(accumulator.reads, unsigned(name), keyReadOf(load, 1));
    };
    Use use = useOn(trace, {Axis::Row, Axis::Key}, nameOf);
    use.onKeyRead = onKeyRead;
    use.firstKey = segment.anyStart;
    llvm::SmallVector<ScoreInput> inputs;
    for (auto [input, uses] : weights.inputs)
      inputs.push_back(
          {uses, Argument(formulas.of(*input, use, "the weights", accumulator.scoring)->value)});
    if (auto names = llvm::map_to_vector(inputs, std::mem_fn(&ScoreInput::name));
        names != weights.names) {
      matchScores(algebra, solver, cornerOf(*weights.inputs.front().first), inputs, weights.terms,
                  /*hidden=*/0, weights.scoring.emplace());
      weights.names.assign(names.begin(), names.end());
    }
  }

  void addStep(const Trace &trace, const Visited &visited, Accumulator &accumulator) {
    const Tile &product = *visited.product, &values = *product.inputs[1];
    Element own = product.terms.at(0, 0)->variant<Element>();
    if (own == Element::I8 || (!steps.empty() && own != type))
      declineAt(product.terms.at(0, 0), "irregular-product", "The steps multiply different types.");
    type = own;
    Weights &weights = weightsOf(trace, product);
    const Tile &scores = *weights.inputs.front().first;
    Coverage &coverage = accumulator.coverages.back();
    Segment &segment =
        coverage.segments.emplace_back(frame, trace, visited, firstKeyOf(*scores.inputs[1]));
    accumulator.values = readFactor(trace, Values, values, segment, accumulator.values, preparing);
    segment.note(accumulator.reads, accumulator.values->value, keyReadOf(values, 1));
    readWeights(trace, weights, accumulator, segment);

    const Scoring &scoring = weights.scoring.value();
    segment.mask = scoring.mask;
    if (!scoring.maskWitnesses.empty())
      segment.masking = *scoring.maskWitnesses.begin();
    segment.code = *scores.witnesses.begin();
    segment.score = scoreOf(placed(scoring, segment), segment, coverage.given);
    for (Expr scale : scoring.scales)
      if (!collectScales(scale, scales))
        declineAt(scale, "irregular-element", "A mask is multiplied by a number of any sign.");
    accumulator.witnesses.insert(product.witnesses.begin(), product.witnesses.end());
    accumulator.scoring.insert(scoring.scoreWitnesses.begin(), scoring.scoreWitnesses.end());
    program.windowWitnesses.insert(scoring.maskWitnesses.begin(), scoring.maskWitnesses.end());
  }

  void cover(const Trace &trace, size_t number, Accumulator &accumulator) {
    accumulator.coverages.emplace_back(&trace, outputs.isStored(),
                                       terms.both(trace.condition, outputs.isStored()));
    if (const History *history = historyOf(sums, trace, number, accumulators.size())) {
      readStart(formulas, useOn(trace, frame.roles, Formulas::refuse), *history,
                accumulator.initial, preparing);
      if (sums.at(trace.path).areTotalsRounded != sums.at(traces.front().path).areTotalsRounded)
        throw Decline("irregular-element", "The kernel's paths store different sums.",
                      trace.path->lastBranch);
      for (const Visited &visited : history->steps)
        addStep(trace, visited, accumulator);
    }
  }

  void limitReads(const Accumulator &accumulator) {
    for (const Coverage &coverage : accumulator.coverages)
      for (const Segment &segment : coverage.segments)
        if (segment.reads.size() < accumulator.reads.size() ||
            std::ranges::count(segment.reads, nullptr, &KeyRead::source))
          declineAt(segment.source, "irregular-address",
                    "One step reads a factor unlike the rest.");
    for (auto [place, name] : llvm::enumerate(accumulator.reads))
      if (Expr limit = chooser.findLimit(accumulator.coverages, place);
          limits.try_emplace(name, limit).first->second != limit)
        declineAt(accumulator.coverages.front().segments.front().reads[place].source,
                  "irregular-condition", "A factor's bound differs from sum to sum.");
  }

  void findWindow(Accumulator &accumulator) {
    limitReads(accumulator);
    ScoreChooser::Choice choice = chooser.choose(accumulator.coverages);
    accumulator.weight = choice.score;
    if (!program.end) {
      program.first = choice.window.first;
      program.end = choice.window.end;
      program.parts = choice.parts;
      noteStepping(accumulator.coverages, program);
    }
    TileProgram own{};
    noteStepping(accumulator.coverages, own);
    program.isAligned &= own.isAligned;
    if (choice.window != Interval{program.first, program.end} || choice.parts != program.parts)
      declineAt(accumulator.coverages.front().segments.front().source, "window-shape",
                "The sums don't all take the same keys.");
  }

  /// The weights before they are rounded.
  Expr unrounded(Expr weight) {
    if (weight->is(Opcode::Select))
      return terms.remake(weight,
                          {weight->arg(0), unrounded(weight->arg(1)), unrounded(weight->arg(2))});
    terms.origin = weight->origin;
    return weight->isConst(0) ? terms.constant(0)
           : weight->is(Opcode::FNarrow) && weight->value == half()
               ? weight->arg(0)
               : terms.make(Opcode::FWiden, 32, weight, half());
  }

  uint64_t half() const { return static_cast<uint64_t>(type) << variantShift; }

  /// Gives each accumulator's first factor. A weight that is part of another is computed once.
  std::vector<const Node *> addWeights() {
    const Node perScore{Node::Kind::Map, {Axis::Row, Axis::Key}, Element::F32};
    std::map<Argument, const Node *> named;
    auto addMap = [&](Element element, Expr function, const Witnesses &witnesses) {
      return formulas.addMap(program.step,
                             {Node::Kind::Map, perScore.axes, element, 0, {}, witnesses, function},
                             [&](Argument name) { return named.at(name); });
    };
    llvm::DenseMap<Expr, const Node *> queries;
    for (auto [number, product] : llvm::enumerate(products)) {
      const Node *&rows = queries[product.factors[0]];
      rows = rows ? rows : addFactor(program.before, product.factors[0], type, preparing);
      const Node *keys = addFactor(program.step, product.factors[1], type, preparing);
      named[inputNumbered(number)] = &program.step.emplace_back(Node{
          Node::Kind::Product, perScore.axes, Element::F32, 0, {rows, keys}, product.witnesses});
    }
    auto functions = llvm::map_to_vector(accumulators, [&](const Accumulator &own) {
      return readingWithinWindow(
          withoutIdleGuards(terms, unrounded(own.weight),
                            type == Element::F16 && sums.at(traces.front().path).totals.empty()));
    });
    auto order = llvm::to_vector(llvm::seq(functions.size()));
    llvm::stable_sort(order,
                      [&](size_t a, size_t b) { return functions[a]->id < functions[b]->id; });
    std::vector<const Node *> factors(functions.size());
    for (auto [place, number] : llvm::enumerate(order)) {
      Argument name = inputNumbered(mostOfEach + number);
      const Witnesses &witnesses = accumulators[number].scoring;
      const Node *weights = addMap(Element::F32, functions[number], witnesses);
      program.step.back().readsElements = true;
      for (size_t later : ArrayRef(order).drop_front(place + 1))
        if (functions[number]->uses & UsesArgument)
          functions[later] =
              replace(terms, functions[later], functions[number], terms.argument(name));
      named[name] = &program.step.emplace_back(Node{.kind = Node::Kind::Mask,
                                                    .axes = perScore.axes,
                                                    .element = Element::F32,
                                                    .inputs = {weights},
                                                    .witnesses = program.windowWitnesses,
                                                    .masksWithZero = true});
      terms.origin = accumulators[number].weight->origin;
      factors[number] =
          addMap(type, terms.make(Opcode::FNarrow, 16, terms.argument(name), half()), witnesses);
    }
    return factors;
  }

  /// The sum of each row's weights, which are `factor` once they are rounded.
  void addTotal(const Node &factor, bool isRounded) {
    auto addMap = [&](std::deque<Node> &nodes, const Node &like, Expr function) {
      return formulas.addMap(
          nodes, {Node::Kind::Map, like.axes, Element::F32, 0, {}, factor.witnesses, function},
          [&](Argument) { return &factor; });
    };
    const Node perRow{Node::Kind::Carried, {Axis::Row}, Element::F32};
    const Node *weights = isRounded
                              ? addMap(program.step, factor,
                                       terms.make(Opcode::FWiden, 32, terms.input(0, 16), half()))
                              : factor.inputs.front();
    const Node *current = &program.step.emplace_back(perRow);
    program.carried.push_back(
        {addMap(program.before, perRow, terms.constant(0)), current,
         &program.step.emplace_back(Node{Node::Kind::Reduction,
                                         perRow.axes,
                                         Element::F32,
                                         0,
                                         {weights, current},
                                         sums.at(traces.front().path).totals.front()->witnesses}),
         &program.after.emplace_back(perRow)});
  }

  void describe() {
    frame.describe(program);
    program.keys = accumulators.front().coverages.front().segments.back().size;
    for (auto [name, limit] : limits)
      limitKeys(*formulas.loadNamed(static_cast<Argument>(name)), limit);
    std::vector<const Node *> factors = addWeights();
    for (auto [accumulator, factor] : llvm::zip(accumulators, factors)) {
      Node sum{Node::Kind::Map,
               {Axis::Row, Axis::Feature},
               Element::F32,
               loadOf(accumulator.values).features};
      sum.function = accumulator.initial;
      TileProgram::Carry &carry = program.carried.emplace_back(
          formulas.addMap(program.before, sum, [](Argument) -> const Node * { return nullptr; }));
      sum.kind = Node::Kind::Carried;
      carry.current = &program.step.emplace_back(sum);
      carry.result = &program.after.emplace_back(sum);
      sum.kind = Node::Kind::Product;
      sum.witnesses = accumulator.witnesses;
      sum.inputs = {factor, addFactor(program.step, accumulator.values, type, preparing),
                    carry.current};
      carry.next = &program.step.emplace_back(sum);
    }
    if (std::optional<bool> isRounded = sums.at(traces.front().path).areTotalsRounded)
      addTotal(*factors.front(), *isRounded);
    outputs.describe(program, formulas, Element::F32, [&](Argument name) {
      return name == Argument::Sum
                 ? program.carried.back().result
                 : program.carried[size_t(name) - size_t(Argument::FirstInput)].result;
    });
  }

  const SumsByPath &sums;
  std::vector<Accumulator> accumulators;
  std::vector<ScoreProduct> products;
  std::map<const Tile *, Weights> steps;
  /// By the name of a load along keys, the key from which on it gives zeros, or null.
  std::map<unsigned, Expr> limits;
  std::set<Expr, ById> scales;
  Element type = Element::F16;
  Witnesses preparing;
};

} // namespace

TileProgram recovery::proveWeightedSums(Raised &raised) {
  SumsByPath sums = findSums(raised);
  return WeightedSumProver(raised, sums).prove();
}
