#include "passes/recovery/prove/softmax/Recurrence.h"

#include "passes/recovery/prove/softmax/Drifts.h"
#include "llvm/ADT/SmallVectorExtras.h"

#include <bit>

using namespace resass;
using namespace resass::recovery;
using llvm::ArrayRef;

/// The places in a handover. A row's sum may be kept in several layouts, which all come last.
/// If the loop carries log-sum-exps, those take the place of the sums, except in the results.
enum : uint8_t { HandedOutput, HandedMaximum, HandedSums };

static float realOf(Expr number) { return std::bit_cast<float>(uint32_t(number->value)); }

Recurrence::Recurrence(Raised &raised) : raised(raised), terms(raised.algebra.terms) {
  for (const Trace &trace : raised.traces) {
    bool isLast = true;
    if (trace.computes())
      histories[trace.path] =
          traceBack(raised.raiser, trace, resultsOf(trace), [&](const Handover &after) {
            return stepBack(after, std::exchange(isLast, false));
          });
  }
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

const Tile &Recurrence::firstMaximaOn(const Trace &trace) const {
  return *histories.at(trace.path).initial[HandedMaximum];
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
  const Tile *divisor = stepEndingIn(*results[HandedOutput]).divisor;
  if (divisor && !llvm::is_contained(results, divisor))
    results.push_back(divisor);
  return results;
}

Step &Recurrence::stepEndingIn(const Tile &output) {
  return steps.try_emplace(&output, raised.algebra, raised.solver, raised.raiser, output)
      .first->second;
}

Handover Recurrence::stepBack(const Handover &after, bool isLast) {
  const Tile *output = after[HandedOutput], *maximum = after[HandedMaximum];
  Step &step = stepEndingIn(*output);
  for (size_t row = 0; maximum && row < maximum->terms.rows(); ++row) {
    Expr handed = maximum->terms.at(row, 0), own = step.maximum->terms.at(row, 0);
    if (handed == own)
      continue;
    Expr standIn = standInFor(terms, handed, own);
    if (!standIn)
      declineAt(handed, "not-online-softmax",
                "A step starts from another maximum than the last one's.");
    standIns.insert(standIn);
  }
  isDivided = isDivided.value_or(step.divisor != nullptr);
  auto isDivisor = [&](const Tile *sum) {
    return llvm::equal(llvm::map_range(sum->terms.elements, wholeSum),
                       step.divisor->terms.elements);
  };
  if (*isDivided != (step.divisor != nullptr) ||
      (step.divisor && llvm::none_of(llvm::drop_begin(after, HandedSums), isDivisor)))
    declineAt(step.weights.at(0, 0), "not-online-softmax",
              "A step divides the accumulators by another sum than the next one multiplies by.");
  Raiser &raiser = raised.raiser;
  Handover before = {&raiser.raise(step.previous)};
  before.push_back(
      &raiser.raise(step.oldMax, {.readsTiles = !(step.oldMax.at(0, 0)->uses & UsesData)}));
  bool isHanded = step.taken == step.oldMax.elements;
  takesLogSum |= !isHanded;
  for (const Tile *sum : llvm::drop_begin(after, HandedSums)) {
    Matrix old =
        raiser.carriesLogSums()
            ? step.previousLogSum(raised.algebra, isLast ? *sum : step.sumUnder(raiser, *sum))
            : step.previousSum(raiser, *sum);
    isHanded |= step.taken == old.elements;
    before.push_back(&raiser.raise(old, {.readsTiles = false}));
  }
  if (!isHanded)
    declineAt(step.maximum->terms.at(0, 0), "not-online-softmax",
              "A row's maximum includes something that is not one of its scores.");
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
  const Tile *maxima = history.initial[HandedMaximum];
  bool isRead =
      maxima->is(Tile::Kind::Load) || (maxima->is(Tile::Kind::Map) && !maxima->inputs.empty());
  Expr max = isRead ? firstMaximum() : common(maxima);
  Expr sum = common(ArrayRef(history.initial).drop_front(HandedSums));
  if (raised.raiser.carriesLogSums() && history.initial.size() > HandedSums) {
    if (sum != max)
      declineAt(stepOf(history.steps.front()).maximum->terms.at(0, 0), "not-online-softmax",
                "The log-sum-exp doesn't start where the maximum does.");
    sum = terms.constant(max->isConst(minusInfinity) ? 0 : floatOne);
  }
  softmax.startsFromZero &= sum->isConst(0);
  // A first rescaling from -inf multiplies the initial sum by zero.
  if (max->isConst(minusInfinity) && sum->isConst(floatOne))
    sum = terms.constant(0);
  Expr least = stepOf(history.steps.front()).least;
  for (const Visited &visited : history.steps)
    if (stepOf(visited).least != least || (least && !(max->is(Opcode::Const) && sum->isConst(0))))
      declineAt(stepOf(visited).maximum->terms.at(0, 0), "not-online-softmax",
                "A row's maximum includes something that is not one of its scores.");
  if (least && realOf(least) > realOf(max))
    max = least;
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
  Expr masked = (*floored)->floor, start = softmax.initialMax;
  bool isKnown = start->is(Opcode::Const);
  bool isNeutral = isKnown && realOf(start) >= realOf(masked);
  constexpr float highestMaskValue = -1e4;
  bool canRaise =
      realOf(masked) <= highestMaskValue && (!isKnown || softmax.initialSum->isConst(0));
  if (llvm::any_of(hiding, [&](const Step *step) { return step->floor != masked; }) ||
      !(isNeutral || canRaise))
    declineAt((*floored)->maximum->terms.at(0, 0), "not-online-softmax",
              "A row's maximum includes the scores of keys that have no weight.");
  if (isKnown && !isNeutral)
    floor = masked;
}

/// An output must be the same whatever number stood for the maximum.
void Recurrence::requireAnyMaximum(Expr function, const RealPoly &scale) const {
  Drifts::Result drift = Drifts(terms, scale, *isDivided).of(ofSeenRow(raised.algebra, function));
  Expr empty = ofEmptyRow(terms, function, floor);
  auto showsInEmptyRow = [&](Expr standIn) {
    return ofEmptyRow(terms, function, standIn) != empty ||
           ofEmptyRow(terms, function, softmax.initialMax) != empty;
  };
  if (!drift || !drift->isNone() || llvm::any_of(standIns, showsInEmptyRow))
    declineAt(function, "not-online-softmax",
              "An output shows the maximum or the sum, which depend on how the keys are blocked.");
}

/// Where a large maximum swallows the logarithm of the sum, no two blockings agree.
void Recurrence::refuseRoundTrips(Expr function, const RealPoly &scale) const {
  Drifts drifts(terms, scale, *isDivided);
  auto seekLogarithm = [](Expr part) { return isLogarithm(part) ? Visit::Stop : Visit::Descend; };
  Expr odd = walk(ofSeenRow(raised.algebra, function), [&](Expr part) {
    if (!isPowerOfTwo(part) || !walk(part, seekLogarithm))
      return Visit::Descend;
    Drifts::Result drift = drifts.of(part);
    return drift && drift->isNone() ? Visit::Descend : Visit::Stop;
  });
  if (odd)
    declineAt(
        odd, "not-online-softmax",
        "An output is scaled by the maximum's distance from another log-sum-exp than its row's.");
}

Expr Recurrence::ofPlainState(Expr function, const RealPoly &scale) const {
  if (raised.raiser.carriesLogSums()) {
    function = withoutRoundTrips(raised.algebra, function);
    refuseRoundTrips(function, scale);
  }
  if (takesLogSum || !standIns.empty())
    requireAnyMaximum(function, scale);
  terms.origin = function->origin;
  if (*isDivided) {
    Expr out = terms.argument(Argument::Output), sum = terms.argument(Argument::Sum);
    Expr any =
        terms.make(Opcode::FCmp, 1, {sum, terms.constant(0)}, unorderedNotEqual << variantShift);
    Expr inverse = terms.make(Opcode::FApprox, 32, sum, rcpVariant << variantShift | flushBit);
    function =
        replace(terms, function, out,
                terms.binary(Opcode::FMul, out, terms.select(any, inverse, terms.constant(0))));
  }
  // If the maximum did start at the floor, scores below it would lose their weight, even in a row
  // that hides no key.
  if (floor == softmax.initialMax)
    return function;
  Expr max = terms.argument(Argument::Max);
  Expr seen =
      terms.make(Opcode::FCmp, 1, {max, softmax.initialMax}, unorderedNotEqual << variantShift);
  return replace(terms, function, max, terms.select(seen, max, floor));
}
