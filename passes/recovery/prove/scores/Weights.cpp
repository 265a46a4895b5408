#include "passes/recovery/prove/scores/Weights.h"

#include "passes/recovery/prove/RangeGuards.h"
#include "passes/recovery/prove/scores/Stepping.h"
#include "llvm/ADT/Sequence.h"

using namespace resass;
using namespace resass::recovery;
using llvm::ArrayRef;

WeightLoop::Step &WeightLoop::stepOf(const Trace &trace, const Tile &product) {
  const Tile &factor = *product.inputs.front();
  auto [entry, isNew] = steps.try_emplace(&factor, factor.terms);
  Step &step = entry->second;
  if (!isNew)
    return step;
  auto addInputs = [&](const Tile &tile) {
    if (!tile.is(Tile::Kind::Map))
      step.inputs.emplace_back(&tile, &tile.terms);
    for (auto [input, uses] : llvm::zip(tile.inputs, tile.uses))
      step.inputs.emplace_back(input, &uses);
  };
  addInputs(factor);
  if (step.inputs.empty() || !step.inputs.front().first->is(Tile::Kind::Product))
    declineAt(product.terms.at(0, 0), "irregular-product",
              "The first factor of the last product is no function of scores.");
  for (auto [input, uses] : llvm::to_vector(step.inputs)) {
    if (!input->is(Tile::Kind::Product))
      continue;
    checkScoreProduct(*input, type.value());
    addStartsLate(terms, step.terms, *uses, input->start);
    if (llvm::any_of(input->start.elements, [](Expr e) { return e && e->uses & UsesLoad; }))
      addInputs(raiser.raise(input->start, {{&trace.stores.front().placement.rowSide}}));
  }
  return step;
}

Argument WeightLoop::nameProduct(const Trace &trace, const Tile &product, Weighting &weighting,
                                 Segment &segment) {
  std::array factors = {readFactor(trace, Queries, *product.inputs[0], segment, {}, preparing),
                        readFactor(trace, Keys, *product.inputs[1], segment, {}, preparing)};
  segment.note(weighting.reads, unsigned(nameOfLoad(factors[1])), keyReadOf(*product.inputs[1], 0));
  size_t number = std::ranges::find(products, factors, &ScoreProduct::factors) - products.begin();
  if (number == mostWeights)
    declineAt(firstLoad(*product.inputs[1]).placement.source, "irregular-address",
              "One step reads a factor unlike the rest.");
  if (number == products.size())
    products.push_back({factors});
  products[number].witnesses.insert(product.witnesses.begin(), product.witnesses.end());
  return inputNumbered(number);
}

void WeightLoop::readStep(const Trace &trace, Step &step, Weighting &weighting, Segment &segment) {
  auto nameOf = [&](const Tile &input) {
    return input.is(Tile::Kind::Product) ? nameProduct(trace, input, weighting, segment)
                                         : Formulas::refuse(input);
  };
  auto onKeyRead = [&](const Tile &load, Argument name, const Poly &) {
    if (load.repeats[1] > 1)
      declineAt(load.placement.source, "irregular-address", "Several keys share an input.");
    segment.note(weighting.reads, unsigned(name), keyReadOf(load, 1));
  };
  Use use = useOn(trace, {Axis::Row, Axis::Key}, nameOf);
  use.onKeyRead = onKeyRead;
  use.firstKey = segment.anyStart;
  llvm::SmallVector<ScoreInput> inputs;
  for (auto [input, uses] : step.inputs)
    inputs.push_back(
        {uses, Argument(formulas.of(*input, use, "the weights", weighting.witnesses)->value)});
  if (auto names = llvm::map_to_vector(inputs, std::mem_fn(&ScoreInput::name));
      names != step.names) {
    matchScores(algebra, solver, cornerOf(*step.inputs.front().first, raiser.whileComputing()),
                inputs, step.terms,
                /*hidden=*/0, step.scoring.emplace());
    step.names.assign(names.begin(), names.end());
  }
}

void WeightLoop::beginPath(Weighting &weighting, const Trace &trace) {
  weighting.coverages.emplace_back(&trace, outputs.isStored(),
                                   terms.both(trace.condition, outputs.isStored()));
}

Segment &WeightLoop::addStep(Weighting &weighting, const Visited &visited) {
  Coverage &coverage = weighting.coverages.back();
  const Trace &trace = *coverage.trace;
  Step &step = stepOf(trace, *visited.product);
  const Tile &scores = *step.inputs.front().first;
  Segment &segment =
      coverage.segments.emplace_back(frame, trace, visited, firstKeyOf(*scores.inputs[1]));
  readStep(trace, step, weighting, segment);
  readDraws(visited.product->draws, segment);

  const Scoring &scoring = step.scoring.value();
  segment.mask = scoring.mask;
  if (!scoring.maskWitnesses.empty())
    segment.masking = *scoring.maskWitnesses.begin();
  segment.code = *scores.witnesses.begin();
  segment.score = scoreOf(placed(scoring, segment), segment, coverage.given);
  for (Expr scale : scoring.scales)
    if (!collectScales(scale, scales))
      declineAt(scale, "irregular-element", "A mask is multiplied by a number of any sign.");
  weighting.witnesses.insert(scoring.scoreWitnesses.begin(), scoring.scoreWitnesses.end());
  program.windowWitnesses.insert(scoring.maskWitnesses.begin(), scoring.maskWitnesses.end());
  return segment;
}

void WeightLoop::keepMasksInFunction(Weighting &weighting) {
  Poly key = Poly::atom(terms.argument(Argument::Key));
  for (Coverage &coverage : weighting.coverages)
    for (Segment &segment : coverage.segments) {
      Expr isSeen = std::exchange(segment.mask, {})
                        .contains(algebra, frame[Axis::Row].local, key - segment.anyStart);
      segment.score =
          scoreOf(terms.select(isSeen, segment.score, terms.constant(0, segment.score->width)),
                  segment, coverage.given);
    }
}

void WeightLoop::limitReads(const Weighting &weighting) {
  for (const Coverage &coverage : weighting.coverages)
    for (const Segment &segment : coverage.segments)
      if (segment.reads.size() < weighting.reads.size() ||
          std::ranges::count(segment.reads, nullptr, &KeyRead::source))
        declineAt(segment.source, "irregular-address", "One step reads a factor unlike the rest.");
  for (auto [place, name] : llvm::enumerate(weighting.reads))
    if (Expr limit = chooser.findLimit(weighting.coverages, place);
        limits.try_emplace(name, limit).first->second != limit)
      declineAt(weighting.coverages.front().segments.front().reads[place].source,
                "irregular-condition", "A factor's bound differs from sum to sum.");
}

void WeightLoop::findWindow(Weighting &weighting) {
  limitReads(weighting);
  ScoreChooser::Choice choice = chooser.choose(weighting.coverages);
  weighting.function = choice.score;
  if (!program.end) {
    program.first = choice.window.first;
    program.end = choice.window.end;
    program.parts = choice.parts;
    program.keys = weighting.coverages.front().segments.back().size;
    noteStepping(algebra, weighting.coverages, /*wanted=*/1, program);
  }
  TileProgram own{};
  noteStepping(algebra, weighting.coverages, /*wanted=*/1, own);
  program.alignment = std::min(program.alignment, own.alignment);
  if (choice.window != Interval{program.first, program.end} || choice.parts != program.parts)
    declineAt(weighting.coverages.front().segments.front().source, "window-shape",
              "The sums don't all take the same keys.");
}

static uint64_t variantOf(Element element) {
  return static_cast<uint64_t>(element) << variantShift;
}

/// The weights before they are rounded.
Expr WeightLoop::unrounded(Expr weight, Element element) {
  if (element == Element::F32)
    return weight;
  if (weight->is(Opcode::Select))
    return terms.remake(weight, {weight->arg(0), unrounded(weight->arg(1), element),
                                 unrounded(weight->arg(2), element)});
  terms.origin = weight->origin;
  return weight->isConst(0) ? terms.constant(0)
         : weight->is(Opcode::FNarrow) && weight->value == variantOf(element)
             ? weight->arg(0)
             : terms.make(Opcode::FWiden, 32, weight, variantOf(element));
}

const Node *WeightLoop::rowsOf(Expr factor) {
  const Node *&rows = rowFactors[factor];
  return rows = rows ? rows : addFactor(program.before, factor, type.value(), preparing);
}

const Node *WeightLoop::addWeightMap(Element element, Expr function, const Witnesses &witnesses) {
  // A product comes just before its first use, so that they run in the order of their uses.
  for (auto [number, product] : llvm::enumerate(products)) {
    Argument name = inputNumbered(number);
    if (named.contains(name) || !mentions(function, name))
      continue;
    const Node *rows = rowsOf(product.factors[0]);
    const Node *keys = addFactor(program.step, product.factors[1], type.value(), preparing);
    named[name] = &program.step.emplace_back(Node{Node::Kind::Product,
                                                  {Axis::Row, Axis::Key},
                                                  Element::F32,
                                                  0,
                                                  {rows, keys},
                                                  product.witnesses});
  }
  if (!named.contains(Argument::Draw) && mentions(function, Argument::Draw))
    named[Argument::Draw] = addDraw();
  return formulas.addMap(
      program.step, {Node::Kind::Map, {Axis::Row, Axis::Key}, element, 0, {}, witnesses, function},
      [&](Argument name) { return named.at(name); });
}

const Node *WeightLoop::addMasked(Expr function, const Witnesses &witnesses) {
  const Node *weights = addWeightMap(Element::F32, function, witnesses);
  program.step.back().readsElements = true;
  return &program.step.emplace_back(Node{.kind = Node::Kind::Mask,
                                         .axes = weights->axes,
                                         .element = Element::F32,
                                         .inputs = {weights},
                                         .witnesses = program.windowWitnesses,
                                         .masksWithZero = true});
}

/// A weight that is part of another is computed once.
void WeightLoop::describeWeights(ArrayRef<Weighting *> weightings, bool mayDropSubnormals) {
  for (auto [name, limit] : limits)
    if (Reference *load = formulas.loadNamed(static_cast<Argument>(name)))
      limitKeys(*load, limit);
  auto functions = llvm::map_to_vector(weightings, [&](const Weighting *own) {
    return readingWithinWindow(
        withoutIdleGuards(terms, unrounded(own->function, own->element), mayDropSubnormals));
  });
  // What is dropped is masked first, and may be a part of another weight before it is.
  llvm::SmallVector<Expr> tests;
  for (Expr &function : functions)
    std::tie(tests.emplace_back(), function) = splitDropped(terms, function);
  auto order = llvm::to_vector(llvm::seq(functions.size()));
  llvm::stable_sort(order, [&](size_t a, size_t b) { return functions[a]->id < functions[b]->id; });
  llvm::DenseMap<Expr, const Node *> finished;
  for (auto [place, number] : llvm::enumerate(order)) {
    Weighting &own = *weightings[number];
    Expr function = functions[number];
    auto name = static_cast<Argument>(function->value);
    if (!function->is(Opcode::Argument) || !named.contains(name) ||
        name < inputNumbered(mostWeights)) {
      name = inputNumbered(mostWeights + number);
      named[name] = addMasked(function, own.witnesses);
      for (size_t later : ArrayRef(order).drop_front(place + 1))
        if (function->uses & UsesArgument)
          functions[later] = replace(terms, functions[later], function, terms.argument(name));
    }
    terms.origin = own.function->origin;
    Expr last = terms.argument(name);
    if (tests[number])
      last = terms.select(tests[number], last, terms.constant(0));
    if (own.element != Element::F32)
      last = terms.make(Opcode::FNarrow, 16, last, variantOf(own.element));
    const Node *&node = finished[last];
    if (!node)
      node = last->count ? addWeightMap(own.element, last, own.witnesses) : named.at(name);
    own.node = node;
  }
}
