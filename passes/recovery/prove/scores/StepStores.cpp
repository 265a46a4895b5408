#include "passes/recovery/prove/scores/StepStores.h"

using namespace resass;
using namespace resass::recovery;

/// Its name among the tensors along keys, which no load has.
static unsigned nameOfEffect(size_t number) { return unsigned(inputNumbered(number)); }

/// Whether a value comes from a product of weights, and not from scores alone.
static bool takesWeights(Expr value) {
  return walk(value, [](Expr part) {
    if (!part->is(Opcode::Dot))
      return part->uses & UsesDot ? Visit::Descend : Visit::Skip;
    return (part->arg(0)->uses | part->arg(1)->uses) & UsesDot ? Visit::Stop : Visit::Skip;
  });
}

/// Whether `function` only scales its argument, by numbers that are the same for all elements.
static bool isLinear(Expr function) {
  if (!function->is(Opcode::FMul))
    return function->is(Opcode::Argument) && function->value == uint64_t(Argument::Product);
  bool isSecond = function->arg(1)->uses & UsesArgument;
  return isLinear(function->arg(isSecond)) && !(function->arg(!isSecond)->uses & UsesArgument);
}

void StoringLoop::chooseAxes(Effect &effect) {
  const StoredStep &model = *effect.model;
  bool stepsByLines = rowNumber(model.placement).uses() & UsesIteration;
  Expr specimen = model.values.at(0, 0);
  if (!takesWeights(specimen)) {
    effect.reference.axes = {Axis::Row, Axis::Key};
    if (stepsByLines)
      std::ranges::reverse(effect.reference.axes);
    effect.element = model.addition.value_or(elementOf(specimen, Element::F32));
  } else if (model.addition && stepsByLines) {
    effect.reference.axes = {Axis::Key, Axis::Feature};
    effect.element = type.value();
  } else {
    declineAt(model.placement.source, "unexplained-store",
              "A step stores a sum of its weights, and doesn't add it to the rows of its keys.");
  }
  if (model.addition.value_or(effect.element) > Element::F32)
    declineAt(model.placement.source, "unexplained-store", "A step stores integers.");
}

/// The product has a row for each key.
const Tile &StoringLoop::raiseRowSum(Effect &effect, const StoredStep &step) {
  const Tile &stored = raiser.raise(step.values, {.readsTiles = false, .what = "a step's sum"});
  bool isMap = stored.is(Tile::Kind::Map) && stored.inputs.size() == 1;
  const Tile &product = isMap ? *stored.inputs.front() : stored;
  Expr addend = isMap ? raiser.functionOf(stored, Argument::Product, "a step's sum", effect.summing)
                      : terms.argument(Argument::Product);
  if (!product.is(Tile::Kind::Product) ||
      !llvm::all_of(product.start.elements, [](Expr own) { return own && own->isConst(0); }) ||
      product.terms.at(0, 0)->variant<Element>() != type ||
      elementOf(addend, Element::F32) != step.addition ||
      !isLinear(addend->is(Opcode::FNarrow) ? addend->arg(0) : addend) ||
      !frame.isIndependent(addend->uses) || (effect.addend && effect.addend != addend))
    declineAt(step.placement.source, "unexplained-store",
              "What the steps add to memory is not one multiple of a product.");
  effect.addend = addend;
  effect.summing.insert(product.witnesses.begin(), product.witnesses.end());
  return product;
}

/// The program sums only the rows that are stored, so the block's others must add nothing.
void StoringLoop::addRowSum(Effect &effect, const Trace &trace, const Tile &product,
                            const Segment &segment) {
  // Unlike the factor by rows, this one was raised with no regard to what is stored.
  const Tile &whole = *product.inputs[1];
  const Tile &byRows =
      raiser.raise(whole.terms.transposed(), {{&trace.stores.front().placement.rowSide}});
  effect.factor = readFactor(trace, Queries, byRows, segment, effect.factor, preparing);
  Poly row = frame[Axis::Row].local;
  Expr adds = chooser.visits(segment, segment.mask, row, false);
  if (whole.is(Tile::Kind::Load) && whole.placement.zeroOutside->isConst(1))
    adds = terms.both(adds, segment.settle(whole.placement.rowSide.area.contains(algebra, row, 0)));
  if (!solver.proves(terms.both(terms.both(trace.condition, frame.inBlock), adds),
                     outputs.isStored()))
    declineAt(product.terms.at(0, 0), "irregular-condition",
              "A sum over the block's rows takes some that the block doesn't store.");
}

void StoringLoop::addStoredStep(Effect &effect, const Trace &trace, const StoredStep &step) {
  const Placement &placement = step.placement;
  Reference &own = effect.reference;
  bool sumsRows = own.axes.back() == Axis::Feature, isByKeys = own.axes.front() == Axis::Key;
  const Tile *product = sumsRows ? &raiseRowSum(effect, step) : nullptr;
  const Matrix &stored = product ? product->inputs.front()->terms : step.values;
  Matrix weights = isByKeys ? stored.transposed() : stored;
  if (llvm::is_contained(weights.elements, nullptr) || weights.rows() != frame[Axis::Row].size ||
      weights.at(0, 0)->width != bitsOf(effect.element))
    declineAt(placement.source, "unexplained-store",
              "What a step stores is not made from the weights of all the block's rows.");
  Tile ending{Tile::Kind::Product, step.values};
  if (product && !product->draws.elements.empty())
    ending.draws = product->draws.transposed();
  ending.inputs = {&raiser.raise(
      weights, {{&trace.stores.front().placement.rowSide}, true, "the weights", &weights})};
  size_t loops = step.stretch->loopsEnded;
  Segment &segment = addStep(
      effect, {&ending, loops, step.stretch->isRepeated ? &trace.path->loops[loops] : nullptr});

  View view = frame.viewOf(placement, own, segment.anyStart, "a step's output");
  if (own.witnesses.empty())
    own.view = view;
  if (!step.shuffle.empty() &&
      (!sumsRows || !placement.rowSide.area.isWhole() || !placement.columnSide.area.isWhole() ||
       algebra.lowZeros(segment.anyStart) < int(llvm::Log2_32(placement.rows))))
    declineAt(placement.source, "irregular-address",
              "A step stores its tile out of order, and not in a whole block of its own.");
  if (view != own.view || step.addition != effect.model->addition ||
      step.shuffle != effect.model->shuffle)
    declineAt(placement.source, "irregular-address", "One step stores unlike the rest.");
  own.witnesses.insert(placement.witnesses.begin(), placement.witnesses.end());
  const Side &ofKeys = isByKeys ? placement.rowSide : placement.columnSide;
  segment.note(effect.reads, nameOfEffect(&effect - effects.data()),
               {ofKeys.area, terms.truth(true), placement.source});
  if (product)
    return addRowSum(effect, trace, *product, segment);

  const Side &ofRows = isByKeys ? placement.columnSide : placement.rowSide;
  Expr hasRow = ofRows.area.varying().contains(algebra, frame[Axis::Row].local, 0);
  if (!solver.proves(
          terms.both(trace.condition, frame.inBlock),
          terms.negation(terms.binary(Opcode::Xor, segment.settle(hasRow), outputs.isStored()))))
    declineAt(placement.source, "unexplained-store",
              "A step stores other rows than the block does at its end.");
}

void StoringLoop::coverEffects() {
  auto effectOf = [&](const StoredStep &step) {
    return llvm::find_if(effects,
                         [&](const Effect &own) { return own.model->pointer == step.pointer; });
  };
  for (const Trace &trace : traces)
    for (const StoredStep &step : trace.steps) {
      if (trace.stores.empty() ||
          !std::ranges::count(traces.front().steps, step.pointer, &StoredStep::pointer))
        declineAt(step.placement.source, "unexplained-store", "Only some blocks make this store.");
      if (step.stretch->isRepeated && effectOf(step) == effects.end()) {
        effects.emplace_back().model = &step;
        chooseAxes(effects.back());
      }
    }
  for (Effect &effect : effects)
    for (const Trace &trace : traces) {
      if (!trace.stores.empty())
        beginPath(effect, trace);
      for (const StoredStep &step : trace.steps)
        if (step.pointer == effect.model->pointer)
          addStoredStep(effect, trace, step);
    }
}

bool StoringLoop::overwrites() const {
  return llvm::any_of(effects, [](const Effect &effect) { return !effect.model->addition; });
}

void StoringLoop::describeEffects() {
  for (auto [number, effect] : llvm::enumerate(effects)) {
    Reference &own = effect.reference;
    for (auto [axis, extent] : llvm::zip(own.axes, std::array{&own.view.rows, &own.view.columns}))
      if (axis != Axis::Feature)
        *extent = axis == Axis::Row ? outputs.extents[0] : limits.at(nameOfEffect(number));
    own.view.rows = own.view.rows ? own.view.rows : terms.constant(INT32_MAX);
    const Node *value = effect.node;
    if (effect.factor) {
      if (loadOf(effect.factor).view.width != own.view.width)
        declineAt(effect.model->placement.source, "irregular-condition",
                  "Other features of the values are read than are stored.");
      value = &program.step.emplace_back(Node{Node::Kind::Product,
                                              own.axes,
                                              Element::F32,
                                              own.view.width,
                                              {effect.node, rowsOf(effect.factor)},
                                              effect.summing});
    }
    Expr function =
        effect.factor ? effect.addend : terms.argument(Argument::Product, bitsOf(effect.element));
    value = formulas.addMap(program.step,
                            {Node::Kind::Map,
                             own.axes,
                             effect.model->addition.value_or(effect.element),
                             own.view.width,
                             {},
                             own.witnesses,
                             function},
                            [&](Argument) { return value; });
    program.stepStores.push_back(
        {own, value, effect.model->addition.has_value(), effect.model->shuffle});
  }
}
