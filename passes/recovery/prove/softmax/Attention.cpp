// Joins the steps of all paths into one online softmax over absolute rows and keys.

#include "passes/recovery/prove/scores/Listing.h"
#include "passes/recovery/prove/scores/ScoreLoop.h"
#include "passes/recovery/prove/scores/Stepping.h"
#include "passes/recovery/prove/softmax/EmptyRows.h"
#include "passes/recovery/prove/softmax/Recurrence.h"
#include "llvm/ADT/MapVector.h"

using namespace resass;
using namespace resass::recovery;

namespace {

class SoftmaxProver : ScoreLoop {
public:
  SoftmaxProver(Raised &raised, const Recurrence &recurrence)
      : ScoreLoop(raised, minusInfinity), recurrence(recurrence), softmax(recurrence.softmax) {}

  TileProgram prove() {
    Expr start = readFirstMaximum();
    softmax.initialMax = start == recurrence.softmax.initialMax ? recurrence.floor : start;
    checkOutputs();
    std::vector<Coverage> coverages;
    for (const Trace &trace : traces)
      if (!trace.stores.empty())
        coverages.push_back(cover(trace));
    matchSoftmax(algebra, llvm::to_vector(llvm::make_first_range(scores)), softmax);
    softmax.initialMax = scaleScores(terms, start, softmax.lateScale);
    score = algebra.walksLists ? followLists(coverages) : findWindow(coverages);
    score = scaleScores(terms, score, softmax.lateScale);

    uint16_t uses = softmax.initialMax->uses | softmax.initialSum->uses;
    frame.requireIndependent(uses, scores.front().first->maximum->terms.at(0, 0),
                             "not-online-softmax",
                             "The softmax's initial state differs from tile to tile.");
    describe();
    describeConditions(softmax.scales,
                       {"online-softmax", "the results don't depend on how the keys are blocked"});
    if (softmax.needsEarlyKey)
      program.assumed.push_back(
          {"early-key",
           "each row sees a key in the original's first step, which otherwise gives NaN"});
    return std::move(program);
  }

private:
  /// These two give the score function.
  Expr findWindow(llvm::ArrayRef<Coverage> coverages) {
    std::array limits = {chooser.findLimit(coverages, Keys), chooser.findLimit(coverages, Values)};
    ScoreChooser::Choice choice = chooser.choose(coverages);
    program.first = choice.window.first;
    program.end = choice.window.end;
    program.parts = choice.parts;
    if (&loadOf(factors[Keys]) == &loadOf(factors[Values]) && limits[Keys] != limits[Values])
      declineAt(coverages.front().segments.front().source, "irregular-condition",
                "Keys and values are one tensor, but have different bounds.");
    for (Operand operand : {Keys, Values})
      limitKeys(loadOf(factors[operand]), limits[operand]);
    const std::optional<Paging> &paging = loadOf(factors[Keys]).view.paging;
    noteStepping(algebra, coverages,
                 paging && paging->unit >= Paging::leastUnit ? Paging::leastUnit : 1, program);
    return readingWithinWindow(choice.score);
  }

  Expr followLists(llvm::ArrayRef<Coverage> coverages) {
    if (program.draw)
      declineAt(program.draw->words.front(), "dropout",
                "The keys of a list get new numbers, which the draws can't follow.");
    Listing listing(frame, coverages, outputs.extents[0]);
    ScoreChooser::Choice choice = listing.choice();
    program.first = choice.window.first;
    program.end = choice.window.end;
    program.alignment = listing.size;
    for (Operand operand : {Keys, Values}) {
      Reference &load = loadOf(factors[operand]);
      if (load.axes.front() != Axis::Key)
        throw Decline("irregular-address",
                      "A listed block doesn't hold a row of features for each key.",
                      *load.witnesses.begin());
      listing.page(load.view, operand);
    }
    return choice.score;
  }

  Expr readFirstMaximum() {
    if (softmax.initialMax != recurrence.firstMaximum())
      return softmax.initialMax;
    Expr formula = nullptr;
    for (const Trace &trace : traces) {
      if (!trace.computes())
        continue;
      const Tile &maxima = recurrence.firstMaximaOn(trace);
      Expr own = formulas.of(maxima, useOn(trace, frame.roles, Formulas::refuse),
                             "the first maximum", witnesses[Scaling]);
      if (Expr known = std::exchange(formula, own); known && known != own)
        declineAt(maxima.terms.at(0, 0), "not-online-softmax",
                  "The kernel's paths start from different maxima or sums.");
    }
    return formula;
  }

  void checkOutputs() {
    outputs.check(
        [&](const Trace &trace, const StoredTile &tile, Witnesses &witnesses) {
          const Tile &stored = raiser.raise(tile.values, trace.demandOf(tile));
          Use use = useOn(trace, frame.roles, Recurrence::nameOf);
          return trace.path->settle(terms, formulas.of(stored, use, "an output", witnesses));
        },
        [&](Expr function) -> Expr {
          if (!softmax.initialSum->isConst(0))
            return nullptr;
          for (Argument sum : {Argument::Output, Argument::Sum})
            function = replace(terms, function, terms.argument(sum), terms.constant(0));
          return replace(terms, function, terms.argument(Argument::Max), softmax.initialMax);
        });
  }

  /// Of a block that stores.
  Expr takesSteps() const {
    Expr takes = terms.truth(true);
    for (const Trace &trace : traces)
      if (!trace.stores.empty() && !trace.computes())
        takes = terms.both(takes, terms.negation(trace.condition));
    return takes;
  }

  void addStep(const Step &step, const Segment &segment) {
    scores[&step] = placed(step, segment);
    const Step &first = *scores.front().first;
    if (step.type != first.type || step.sumsRounded != first.sumsRounded ||
        step.isKept != first.isKept)
      declineAt(step.weights.at(0, 0), "irregular-element",
                "One step computes its scores unlike the rest.");
    for (auto [all, added] : llvm::zip(witnesses, step.witnesses))
      all.insert(added.begin(), added.end());
  }

  Coverage cover(const Trace &trace) {
    Coverage coverage{&trace, outputs.isStored(), terms.both(trace.condition, outputs.isStored())};
    for (const Visited &visited : recurrence.visitsOf(trace)) {
      const Step &step = recurrence.stepOf(visited);
      Segment &segment =
          coverage.segments.emplace_back(frame, trace, visited, firstKeyOf(*step.keys));
      for (auto [operand, tile] :
           {std::pair(Queries, step.queries), {Keys, step.keys}, {Values, step.values}})
        factors[operand] =
            readFactor(trace, operand, *tile, segment, factors[operand], witnesses[Preparing]);
      segment.reads = {keyReadOf(*step.keys, 0), keyReadOf(*step.values, 1)};
      if (!scores.contains(&step))
        addStep(step, segment);
      readDraws(visited.product->draws, segment);
      segment.mask = step.mask;
      if (!step.witnesses[Masking].empty())
        segment.masking = *step.witnesses[Masking].begin();
      segment.code = *step.witnesses[ScoreProduct].begin();
      segment.score = scoreOf(scores.lookup(&step), segment, coverage.given);
    }
    return coverage;
  }

  using Inputs = std::map<Argument, const Node *>;

  const Node *add(Node::Kind kind, const Node &like, llvm::ArrayRef<const Node *> inputs,
                  Role role) {
    return &program.step.emplace_back(Node{kind,
                                           like.axes,
                                           like.element,
                                           like.features,
                                           {inputs.begin(), inputs.end()},
                                           witnesses[role]});
  }

  const Node *addMap(std::deque<Node> &nodes, const Node &like, Expr function, Role role,
                     const Inputs &inputs = {}) {
    return formulas.addMap(
        nodes,
        {Node::Kind::Map, like.axes, like.element, like.features, {}, witnesses[role], function},
        [&](Argument name) { return inputs.at(name); });
  }

  const Node *addFactor(std::deque<Node> &nodes, Operand operand, Element type) {
    return ScoreLoop::addFactor(nodes, factors[operand], type, witnesses[Preparing]);
  }

  /// `opcode` on `inputs`, as the instructions of `role` apply it.
  const Node *apply(const Node &like, Opcode opcode, uint64_t variant,
                    llvm::ArrayRef<const Node *> inputs, Role role) {
    Inputs named;
    llvm::SmallVector<Expr, 2> args;
    for (auto [number, input] : llvm::enumerate(inputs)) {
      named[inputNumbered(number)] = input;
      args.push_back(terms.input(number, bitsOf(input->element)));
    }
    terms.origin = witnesses[role].empty() ? 0 : *witnesses[role].begin();
    return addMap(program.step, like, terms.make(opcode, bitsOf(like.element), args, variant), role,
                  named);
  }

  void describe() {
    using enum Node::Kind;
    frame.describe(program);
    const Step &first = *scores.front().first;
    program.keys = first.weights.width;
    program.windowWitnesses = witnesses[Masking];
    const Node perRow{Carried, {Axis::Row}, Element::F32};
    const Node perScore{Map, {Axis::Row, Axis::Key}, Element::F32};
    const Node perOutput{
        Carried, {Axis::Row, Axis::Feature}, Element::F32, loadOf(factors[Values]).features};
    const Node *queries = addFactor(program.before, Queries, first.type);
    for (auto [like, initial] : {std::pair(&perRow, softmax.initialMax),
                                 {&perRow, softmax.initialSum},
                                 {&perOutput, terms.constant(0)}})
      program.carried.push_back({addMap(program.before, *like, initial, Scaling),
                                 &program.step.emplace_back(*like), nullptr,
                                 &program.after.emplace_back(*like)});
    TileProgram::Carry &max = program.carried[0], &sum = program.carried[1],
                       &out = program.carried[2];

    const Node *keys = addFactor(program.step, Keys, first.type);
    const Node *tile = add(Product, perScore, {queries, keys}, ScoreProduct);
    const Node *draw = addDraw();
    tile = addMap(program.step, perScore, score, ScoreFunction, {{Argument::Product, tile}});
    program.step.back().readsElements = true;
    tile = add(Mask, perScore, tile, Masking);
    max.next = add(Reduction, perRow, {tile, max.current}, Maximum);
    program.step.back().isMaximum = true;
    Inputs named = {
        {Argument::Score, tile}, {Argument::OldMax, max.current}, {Argument::Max, max.next}};
    const Node *weights = addMap(program.step, perScore, softmax.weight, Weighting, named);
    const Node *factor = addMap(program.step, perRow, softmax.rescale, Rescaling, named);

    uint64_t half = static_cast<uint64_t>(first.type) << variantShift;
    const Node *narrowed = nullptr;
    auto narrow = [&] {
      return apply({Map, perScore.axes, first.type}, Opcode::FNarrow, half, weights, Narrowing);
    };
    const Node *summands = weights;
    if (first.sumsRounded.value_or(false))
      summands = apply(perScore, Opcode::FWiden, half, narrowed = narrow(), Summing);
    tile = apply(perRow, Opcode::FMul, flushBit, {sum.current, factor}, Summing);
    sum.next = add(Reduction, perRow, {summands, tile}, Summing);
    narrowed = narrowed ? narrowed : narrow();
    if (first.isKept) {
      frame.requireIndependent(first.isKept->uses, first.isKept, "dropout",
                               "The share of weights that are dropped depends on the tile.");
      narrowed = addMap(program.step, *narrowed,
                        terms.select(first.isKept, terms.input(0, 16), terms.constant(0, 16)),
                        Narrowing, {{Argument::Draw, draw}, {inputNumbered(0), narrowed}});
    }
    tile = apply(perOutput, Opcode::FMul, flushBit, {out.current, factor}, Scaling);
    out.next = add(Product, perOutput,
                   {narrowed, addFactor(program.step, Values, first.type), tile}, OutputProduct);

    for (Outputs::Output &one : outputs.all) {
      one.function = ofScaledMaximum(terms, recurrence.ofPlainState(one.function, softmax.scale),
                                     softmax.lateScale);
      if (softmax.spoilsEmptyRows)
        one.function = withSpoiledSums(terms, one.function, takesSteps(), softmax.initialSum);
    }
    named = {
        {Argument::Max, max.result}, {Argument::Sum, sum.result}, {Argument::Output, out.result}};
    outputs.describe(program, formulas, Element::F32,
                     [&](Argument name) { return named.at(name); });
  }

  const Recurrence &recurrence;
  Softmax softmax;

  /// Formulas, by Operand.
  std::array<Expr, 3> factors{};
  /// Each step's score function, and the one that is right for all.
  llvm::MapVector<const Step *, Expr> scores;
  Expr score = nullptr;
  std::array<Witnesses, RoleCount> witnesses;
};

} // namespace

TileProgram recovery::proveSoftmax(Raised &raised) {
  Recurrence recurrence(raised);
  return SoftmaxProver(raised, recurrence).prove();
}
