// Joins the steps of all paths into one online softmax over absolute rows and keys.

#include "passes/recovery/prove/Outputs.h"
#include "passes/recovery/prove/softmax/Recurrence.h"
#include "passes/recovery/prove/softmax/ScoreChoice.h"
#include "passes/recovery/prove/softmax/Stepping.h"
#include "passes/recovery/symbolic/Normal.h"
#include "llvm/ADT/MapVector.h"

using namespace resass;
using namespace resass::recovery;

namespace {

/// The factors that come from memory. The last two are also the places of a segment's reads.
enum Operand : uint8_t { Keys, Values, Queries };

class SoftmaxProver {
public:
  SoftmaxProver(Raised &raised, const Recurrence &recurrence)
      : algebra(raised.algebra), terms(algebra.terms), solver(raised.solver), raiser(raised.raiser),
        traces(raised.traces), recurrence(recurrence), softmax(recurrence.softmax),
        output(traces.front().stores.front().placement),
        frame(algebra, solver, raised.grid, output, {Axis::Row, Axis::Feature},
              {raised.grid.axisOfRows(output), nullptr}),
        outputs(frame, traces), formulas(frame, raiser, outputs.extents), chooser(frame) {}

  TileProgram prove() {
    softmax.initialMax = recurrence.floor;
    checkOutputs();
    std::vector<Coverage> coverages;
    for (const Trace &trace : traces)
      if (!trace.stores.empty())
        coverages.push_back(cover(trace));
    matchSoftmax(terms, llvm::to_vector(llvm::make_first_range(scores)), softmax);
    softmax.initialMax = scaleScores(terms, recurrence.softmax.initialMax, softmax.lateScale);
    for (Operand operand : {Keys, Values})
      loadOf(operand).view.rows = chooser.findLimit(coverages, operand);
    ScoreChooser::Choice choice = chooser.choose(coverages);
    program.first = choice.window.first;
    program.end = choice.window.end;
    program.parts = choice.parts;
    score = scaleScores(terms, choice.score, softmax.lateScale);
    noteStepping(coverages, program);

    uint16_t uses = softmax.initialMax->uses | softmax.initialSum->uses;
    frame.requireIndependent(uses, scores.front().first->maximum->terms.at(0, 0),
                             "not-online-softmax",
                             "The softmax's initial state differs from tile to tile.");
    describe();
    describeConditions();
    return std::move(program);
  }

private:
  Use useOn(const Trace &trace, Roles roles, llvm::function_ref<Argument(const Tile &)> nameOf) {
    return {roles, terms.both(trace.condition, outputs.isStored()), nameOf};
  }

  Reference &loadOf(Operand operand) {
    return *formulas.loadNamed(static_cast<Argument>(factors[operand]->value));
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

  /// The number of a step's first key. Where keys count from is a free choice: rows that the
  /// view skips, such as padding, are told from positions by not being whole tiles.
  Poly firstKeyOf(const Step &step) {
    const Placement &keys = firstLoad(*step.keys).placement;
    Poly number = rowNumber(keys);
    auto choosesPlane = [](Expr atom) {
      return atom->is(Opcode::BlockId) || atom->uses & UsesFloat;
    };
    if (!keyOffset) {
      keyOffset.emplace();
      for (const Poly::Part &part : number.parts())
        if (!(part.monomial.uses() & (frame[Axis::Row].first.uses() | UsesIteration)) &&
            (part.coefficient % keys.rows || llvm::any_of(part.monomial, choosesPlane)))
          *keyOffset += Poly(part.monomial, part.coefficient);
    }
    return number - *keyOffset;
  }

  void readFactor(const Trace &trace, Operand operand, const Tile &factor, Segment &segment) {
    static constexpr std::array names = {"the keys", "the values", "the queries"};
    static constexpr std::array<Roles, 3> roles = {
        {{Axis::Key, Axis::Feature}, {Axis::Feature, Axis::Key}, {Axis::Row, Axis::Feature}}};
    const Tile &load = firstLoad(factor);
    if (load.isTransposed != (operand == Values) || (operand != Queries && &load != &factor))
      declineAt(load.placement.source, "irregular-element",
                std::string("The features of ") + names[operand] +
                    " are not read as they are, from one row.");
    Use use = useOn(trace, roles[operand], Formulas::refuse);
    use.firstKey = operand == Queries ? 0 : segment.anyStart;
    use.onKeyRead = [](const Tile &, Argument, const Poly &) {};
    Expr own = formulas.of(factor, use, names[operand], witnesses[Preparing]);
    if (factors[operand] && own != factors[operand])
      declineAt(load.placement.source, "irregular-address",
                std::string("One step reads ") + names[operand] +
                    " from another tensor or position than the rest.");
    frame.requireIndependent(own->uses, own, "irregular-element",
                             "What is done to the queries depends on the tile or the step.");
    factors[operand] = own;
    if (operand != Queries)
      segment.reads.push_back(
          {load.placement.rowSide.area, load.placement.zeroOutside, load.placement.source});
  }

  void addStep(const Step &step, const Segment &segment) {
    if (loadOf(Values).view.columns != outputs.all.front().reference.view.columns)
      declineAt(segment.reads[Values].source, "irregular-condition",
                "Other features of the values are read than are stored.");
    Expr own = frame.absolute(step.score, {Axis::Row, Axis::Key}, segment.anyStart);
    scores[&step] = step.hasPattern ? Normalizer(algebra)(own) : own;
    const Step &first = *scores.front().first;
    if (step.type != first.type || step.sumsRounded != first.sumsRounded)
      declineAt(step.weights.at(0, 0), "irregular-element",
                "One step computes its scores unlike the rest.");
    for (auto [all, added] : llvm::zip(witnesses, step.witnesses))
      all.insert(added.begin(), added.end());
  }

  /// The step's score function, without the conditions under which a pipeline loaded ahead.
  Expr scoreOf(const Step &step, const Segment &segment, Expr given) {
    Expr own = scores.lookup(&step);
    if (!(own->uses & UsesIteration))
      return own;
    if (segment.iteration)
      given = terms.both(given, terms.less(segment.iteration, segment.count));
    own = Normalizer(algebra)(Rewriter(terms, [&](Expr part) -> Expr {
      if (!(part->uses & UsesIteration))
        return part;
      return part->width == 1 ? solver.decide(given, segment.settle(part)) : nullptr;
    })(own));
    own = withKeyForIteration(own, segment);
    if (own->uses & UsesIteration)
      declineAt(own, "irregular-element", "One step computes its scores unlike the rest.");
    return own;
  }

  /// What a step computes once for all its keys depends on the iteration, which a key tells too.
  Expr withKeyForIteration(Expr function, const Segment &segment) {
    Expr iteration = findFirst(function, Opcode::Iteration);
    int64_t stride = iteration ? segment.anyStart.coefficient({iteration}) : 0;
    if (stride < segment.size)
      return function;
    Poly first = segment.anyStart - Poly({iteration}, stride);
    Expr passed = algebra.toTerm(Poly::atom(terms.argument(Argument::Key)) - first);
    return replace(terms, function, iteration,
                   terms.binary(Opcode::SDiv, passed, terms.constant(stride)));
  }

  Coverage cover(const Trace &trace) {
    Coverage coverage{&trace, outputs.isStored(), terms.both(trace.condition, outputs.isStored())};
    for (const Visited &visited : recurrence.visitsOf(trace)) {
      const Step &step = recurrence.stepOf(visited);
      Segment &segment = coverage.segments.emplace_back(frame, trace, visited, firstKeyOf(step));
      readFactor(trace, Queries, *step.queries, segment);
      readFactor(trace, Keys, *step.keys, segment);
      readFactor(trace, Values, *step.values, segment);
      if (!scores.contains(&step))
        addStep(step, segment);
      segment.mask = step.mask;
      if (!step.witnesses[Masking].empty())
        segment.masking = *step.witnesses[Masking].begin();
      segment.code = *step.witnesses[ScoreProduct].begin();
      segment.score = scoreOf(step, segment, coverage.given);
    }
    return coverage;
  }

  /// New tiles cover rows and keys that the original's didn't, so `function` mustn't read there.
  Expr readingWithinWindow(Expr function) {
    Expr row = terms.argument(Argument::Row), key = terms.argument(Argument::Key);
    uint16_t varying = UsesArgument | frame[Axis::Row].first.uses();
    Rewriter rewrite(terms, [&](Expr part) -> Expr {
      if (!(part->uses & UsesLoad))
        return part;
      if (!part->is(Opcode::Load) || !(part->uses & varying))
        return nullptr;
      Expr seen =
          terms.both(terms.negation(terms.less(key, program.first)),
                     terms.both(terms.less(key, program.end), terms.less(row, outputs.extents[0])));
      return terms.remake(part, {rewrite(part->arg(0)), terms.both(seen, rewrite(part->arg(1)))});
    });
    return rewrite(function);
  }

  using Axes = llvm::SmallVector<Axis, 2>;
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
    Expr loaded = walk(factors[operand], [&](Expr part) {
      const Reference *load = part->is(Opcode::Argument)
                                  ? formulas.loadNamed(static_cast<Argument>(part->value))
                                  : nullptr;
      return load && load->axes.size() == 2 ? Visit::Stop : Visit::Descend;
    });
    const Reference &load = *formulas.loadNamed(static_cast<Argument>(loaded->value));
    return addMap(nodes, {Node::Kind::Map, load.axes, type, load.view.width}, factors[operand],
                  Preparing);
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
        Carried, {Axis::Row, Axis::Feature}, Element::F32, loadOf(Values).view.width};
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
    tile = addMap(program.step, perScore, readingWithinWindow(score), Scoring,
                  {{Argument::Product, tile}});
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
    tile = apply(perOutput, Opcode::FMul, flushBit, {out.current, factor}, Scaling);
    out.next = add(Product, perOutput,
                   {narrowed, addFactor(program.step, Values, first.type), tile}, OutputProduct);

    for (Outputs::Output &one : outputs.all)
      one.function =
 ofScaledMaximum(terms, recurrence.ofPlainState(one.function), softmax.lateScale);
    named = {
        {Argument::Max, max.result}, {Argument::Sum, sum.result}, {Argument::Output, out.result}};
    outputs.describe(program, formulas, Element::F32,
                     [&](Argument name) { return named.at(name); });
  }

  void describeConditions() {
    // A masked score is -inf, and must stay so when it is scaled.
    constexpr int64_t leastNormal = 0x00800000, greatestFinite = 0x7f7fffff;
    for (Expr scale : softmax.scales) {
      std::string offset = std::to_string(scale->value);
      program.guards.push_back(
          {"scale-" + offset,
           "the fp32 parameter at offset " + offset + ", a scale, is positive and finite",
           terms.inRange(scale, leastNormal, greatestFinite)});
    }
    program.derived = {
        {"online-softmax", "the results don't depend on how the keys are blocked"},
        {"window", "on every path, a row sees each key of its window once and no other"}};
    program.assumed.push_back(
        {"finite-inputs",
         "the values that the original multiplies are finite"});
    if (softmax.needsEarlyKey)
      program.assumed.push_back(
          {"early-key",
           "each row sees a key in the original's first step, which otherwise gives NaN"});
  }

  Algebra &algebra;
  Terms &terms;
  Solver &solver;
  Raiser &raiser;
  llvm::ArrayRef<Trace> traces;
  const Recurrence &recurrence;
  Softmax softmax;
  const Placement &output;
  Frame frame;
  Outputs outputs;
  Formulas formulas;
  ScoreChooser chooser;

  /// Formulas, by Operand.
  std::array<Expr, 3> factors{};
  /// Each step's score function, and the one that is right for all.
  llvm::MapVector<const Step *, Expr> scores;
  Expr score = nullptr;
  std::optional<Poly> keyOffset;
  std::array<Witnesses, RoleCount> witnesses;
  TileProgram program{};
};

} // namespace

TileProgram recovery::proveSoftmax(Raised &raised) {
  Recurrence recurrence(raised);
  return SoftmaxProver(raised, recurrence).prove();
}
