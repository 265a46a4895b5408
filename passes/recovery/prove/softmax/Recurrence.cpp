#include "passes/recovery/prove/softmax/Recurrence.h"

#include "llvm/ADT/SmallVectorExtras.h"

#include <bit>

using namespace resass;
using namespace resass::recovery;
using llvm::ArrayRef;

/// The places in a handover. A row's sum may be kept in several layouts, which all come last.
enum : uint8_t { HandedOutput, HandedMaximum, HandedSums };

Recurrence::Recurrence(Raised &raised) : raised(raised), terms(raised.algebra.terms) {
  for (const Trace &trace : raised.traces)
    if (trace.computes())
      histories[trace.path] = traceBack(raised.raiser, trace, resultsOf(trace),
                                        [&](const Handover &after) { return stepBack(after); });
  std::ranges::stable_sort(raised.traces, std::greater(),
                           [&](const Trace &trace) { return visitsOf(trace).size(); });
  for (const Trace &trace : raised.traces)
    if (trace.computes())
      readStart(histories.at(trace.path));
  findFloor();
}

ArrayRef<Visited> Recurrence::visitsOf(const Trace &trace) const {
  auto found = histories.find(trace.path);
  return found == histories.end() ? ArrayRef<Visited>() : ArrayRef(found->second.steps);
}

Argument Recurrence::nameOf(const Tile &result) {
  if (!result.is(Tile::Kind::Product) && !result.is(Tile::Kind::Reduction))
    declineAt(result.terms.at(0, 0), "irregular-element",
              "A value from another element or step enters an output.");
  return result.is(Tile::Kind::Product) ? Argument::Output
         : result.isMaximum             ? Argument::Max
                                        : Argument::Sum;
}

Handover Recurrence::resultsOf(const Trace &trace) {
  Handover results(HandedSums);
  for (const StoredTile &tile : trace.stores) {
    const Tile *stored = &raised.raiser.raise(tile.values, trace.demandOf(tile));
    for (const Tile *input :
         stored->is(Tile::Kind::Map) ? ArrayRef(stored->inputs) : ArrayRef(stored)) {
      if (input->is(Tile::Kind::Load) || llvm::is_contained(results, input))
        continue;
      Argument name = nameOf(*input);
      const Tile *&place =
          name == Argument::Sum ? results.emplace_back() : results[name == Argument::Max];
      if (place || llvm::is_contained(input->terms.elements, nullptr))
        declineAt(*llvm::find_if(input->terms.elements, std::identity()), "irregular-element",
                  "A value from another element or step enters an output.");
      place = input;
    }
  }
  if (!results[HandedOutput])
    declineAt(trace.stores.front().placement.source, "irregular-element",
              "An output is no function of whole products.");
  return results;
}

Handover Recurrence::stepBack(const Handover &after) {
  const Tile *output = after[HandedOutput], *maximum = after[HandedMaximum];
  Step &step = steps.try_emplace(output, raised.algebra, raised.solver, *output).first->second;
  for (size_t row = 0; maximum && row < maximum->terms.rows(); ++row)
    if (maximum->terms.at(row, 0) != step.maximum->terms.at(row, 0))
      declineAt(maximum->terms.at(row, 0), "not-online-softmax",
                "A step starts from another maximum than the last one's.");
  Raiser &raiser = raised.raiser;
  Handover before = {&raiser.raise(step.previous)};
  before.push_back(&raiser.raise(step.oldMax, {.readsTiles = false}));
  for (const Tile *sum : llvm::drop_begin(after, HandedSums))
    before.push_back(&raiser.raise(step.previousSum(raiser, *sum), {.readsTiles = false}));
  return before;
}

void Recurrence::readStart(const History &history) {
  auto common = [&](ArrayRef<const Tile *> tiles) {
    Expr first = tiles.empty() ? terms.constant(0) : tiles.front()->terms.at(0, 0);
    for (const Tile *tile : tiles)
      for (Expr value : tile->terms.elements)
        if (value != first || value->uses & (UsesData | UsesUndefined | UsesIteration))
          declineAt(value, "not-online-softmax",
                    "The rows don't all start from one maximum and sum.");
    return first;
  };
  for (Expr element : history.initial[HandedOutput]->terms.elements)
    if (!element->isConst(0))
      declineAt(element, "irregular-element", "One accumulator doesn't start at zero.");
  Expr max = common(history.initial[HandedMaximum]);
  Expr sum = common(ArrayRef(history.initial).drop_front(HandedSums));
  softmax.startsFromZero &= sum->isConst(0);
  // A first rescaling from -inf multiplies the initial sum by zero.
  if (max->isConst(minusInfinity) && sum->isConst(floatOne))
    sum = terms.constant(0);
  if (softmax.initialMax && (max != softmax.initialMax || sum != softmax.initialSum))
    declineAt(stepOf(history.steps.front()).maximum->terms.at(0, 0), "not-online-softmax",
              "The kernel's paths start from different maxima or sums.");
  softmax.initialMax = floor = max;
  softmax.initialSum = sum;
}

/// A hidden key with a finite score and no weight only keeps the maximum from being lower. The
/// paths are matched as if the maximum started there.
void Recurrence::findFloor() {
  std::vector<const Step *> hiding;
  for (const Trace &trace : raised.traces)
    for (const Visited &visited : visitsOf(trace))
      if (stepOf(visited).hides)
        hiding.push_back(&stepOf(visited));
  auto floored = llvm::find_if(hiding, [](const Step *step) { return step->floor; });
  if (floored == hiding.end())
    return;
  auto real = [](Expr number) { return std::bit_cast<float>(uint32_t(number->value)); };
  Expr masked = (*floored)->floor, start = softmax.initialMax;
  bool isKnown = start->is(Opcode::Const);
  bool isNeutral = isKnown && real(start) >= real(masked);
  constexpr float highestMaskValue = -1e4;
  bool canRaise = real(masked) <= highestMaskValue && (!isKnown || softmax.initialSum->isConst(0));
  if (llvm::any_of(hiding, [&](const Step *step) { return step->floor != masked; }) ||
      !(isNeutral || canRaise))
    declineAt((*floored)->maximum->terms.at(0, 0), "not-online-softmax",
              "A row's maximum includes the scores of keys that have no weight.");
  if (isKnown && !isNeutral)
    floor = masked;
}

/// If the maximum did start there, scores below the mask's value would lose their weight, even in a
/// row that hides no key.
Expr Recurrence::withMaskValue(Expr function) const {
  if (floor == softmax.initialMax)
    return function;
  Expr max = terms.argument(Argument::Max);
  terms.origin = function->origin;
  Expr seen =
      terms.make(Opcode::FCmp, 1, {max, softmax.initialMax}, unorderedNotEqual << variantShift);
  return replace(terms, function, max, terms.select(seen, max, floor));
}
