// Joins the traces of all paths into one program over absolute rows and keys.

#include "passes/recovery/match/Attention.h"

#include "lifter/support/Error.h"
#include "passes/recovery/match/Softmax.h"
#include "passes/recovery/match/Stepping.h"
#include "passes/recovery/match/Window.h"
#include "passes/recovery/symbolic/Normal.h"
#include "llvm/ADT/SetVector.h"

#include <bit>

using namespace resass;
using namespace resass::recovery;

namespace {

class AttentionMatcher {
public:
  AttentionMatcher(Algebra &algebra, Solver &solver, const Execution &execution)
      : algebra(algebra), terms(algebra.terms), solver(solver), execution(execution),
        tracer(algebra, solver, execution), row(terms.argument(Argument::Row)) {}

  Attention match() {
    traceAll();
    const Trace &main = traces.front();
    findRowAxis(main.stores.front().placement);
    attention.initialMax = main.initialMax;
    attention.initialSum = lastingSum(main);
    raiseToMaskValue();
    for (const StoredTile &tile : main.stores)
      addOutput(tile);
    attention.storedRows = attention.outputs.front().rows;
    for (const Output &output : attention.outputs)
      attention.storedRows = terms.binary(Opcode::SMax, attention.storedRows, output.rows);
    attention.storedRows = solver.simplify(terms.truth(true), attention.storedRows);

    std::vector<Coverage> coverages;
    for (const Trace &trace : traces) {
      checkOutputs(trace);
      if (!trace.stores.empty())
        coverages.push_back(cover(trace));
    }
    matchSoftmax(terms, steps.getArrayRef(), attention);
    matchWindow(algebra, solver, coverages, attention);
    noteStepping(coverages, attention);
    lowerToStart(main.initialMax);
    uint16_t uses = attention.initialMax->uses | attention.initialSum->uses;
    for (Expr scale : attention.scales)
      uses |= scale->uses;
    if (uses & block->uses)
      declineAt(steps.front()->max.front(), "not-online-softmax",
                "The softmax's scale or initial state differs from tile to tile.");
    return std::move(attention);
  }

private:
  /// Traces every path, and puts the one with most steps first.
  void traceAll() {
    auto computes = [](const Path &path) {
      return llvm::any_of(path.stores,
                          [](const GlobalStore &s) { return s.value->uses & UsesDot; });
    };
    if (llvm::none_of(execution.paths, computes)) {
      auto storing =
          llvm::find_if(execution.paths, [](const Path &p) { return !p.stores.empty(); });
      throw Decline("not-attention", "The kernel stores no result of a matrix product.",
                    storing == execution.paths.end() ? execution.paths.front().lastBranch
                                                     : storing->stores.front().origin);
    }
    for (bool wanted : {true, false})
      for (const Path &path : execution.paths)
        if (computes(path) == wanted)
          traces.push_back(tracer.trace(path));
    llvm::stable_sort(
        traces, [](const Trace &a, const Trace &b) { return a.steps.size() > b.steps.size(); });
  }

  /// A first rescaling from -inf multiplies the initial sum by zero.
  Expr lastingSum(const Trace &trace) {
    attention.startsFromZero &= trace.initialSum->isConst(0);
    bool fades = trace.initialMax->isConst(minusInfinity) && trace.initialSum->isConst(floatOne);
    return fades ? terms.constant(0) : trace.initialSum;
  }

  /// A hidden key with a finite score and no weight only keeps the maximum from being lower. The
  /// paths are matched as if the maximum started there.
  void raiseToMaskValue() {
    std::vector<const Step *> hiding;
    for (const Trace &trace : traces)
      for (const Visited &visited : trace.steps)
        if (visited.step->hides)
          hiding.push_back(visited.step);
    auto floored = llvm::find_if(hiding, [](const Step *step) { return step->floor; });
    if (floored == hiding.end())
      return;
    auto real = [](Expr number) { return std::bit_cast<float>(uint32_t(number->value)); };
    Expr floor = (*floored)->floor, start = attention.initialMax;
    bool isKnown = start->is(Opcode::Const);
    bool isNeutral = isKnown && real(start) >= real(floor);
    constexpr float highestMaskValue = -1e4;
    bool canRaise =
        real(floor) <= highestMaskValue && (!isKnown || attention.initialSum->isConst(0));
    if (llvm::any_of(hiding, [&](const Step *step) { return step->floor != floor; }) ||
        !(isNeutral || canRaise))
      declineAt((*floored)->max.front(), "not-online-softmax",
                "A row's maximum includes the scores of keys that have no weight.");
    if (isKnown && !isNeutral)
      attention.initialMax = floor;
  }

  /// Scores below the mask's value would then lose their weight, even in a row that hides no key.
  /// So the maximum starts where it did, and only a row that has seen nothing ends at that value.
  void lowerToStart(Expr start) {
    Expr floor = std::exchange(attention.initialMax, start), max = terms.argument(Argument::Max);
    if (floor == start)
      return;
    for (Output &output : attention.outputs) {
      terms.origin = output.function->origin;
      Expr seen = terms.make(Opcode::FCmp, 1, {max, start}, unorderedNotEqual << variantShift);
      output.function = replace(terms, output.function, max, terms.select(seen, max, floor));
    }
  }

  void findRowAxis(const Placement &output) {
    attention.rows = output.rows;
    for (unsigned axis = 0; axis < 3; ++axis) {
      block = terms.leaf(Opcode::BlockId, axis);
      if (rowNumber(output).coefficient({block}) != output.rows)
        continue;
      attention.rowAxis = axis;
      firstRow = Poly::atom(block) * output.rows;
      localRow = Poly::atom(row) - firstRow;
      Expr local = algebra.toTerm(localRow);
      rowInBlock = terms.both(terms.less(block, terms.leaf(Opcode::GridDim, axis)),
                              terms.both(terms.less(terms.constant(-1), local),
                                         terms.less(local, terms.constant(output.rows))));
      return;
    }
    declineAt(output.source, "not-attention",
              "No axis of the grid steps through the output's rows one tile at a time.");
  }

  View independentView(const Placement &placement, const Poly &start, const std::string &what) {
    View view = viewOf(terms, placement, start, what);
    if (view.uses() & (block->uses | UsesIteration))
      declineAt(placement.source, "irregular-address",
                "The address of " + what + " depends on the tile in more than its rows.");
    return view;
  }

  /// A guess at the number of rows that `tile` is stored to, over the whole grid.
  Expr guessRows(const StoredTile &tile) {
    Expr blocks = terms.leaf(Opcode::GridDim, attention.rowAxis), always = terms.truth(true);
    for (const Trace &trace : traces) {
      if (!trace.stores.empty() || trace.path->conditions.empty())
        continue;
      Conjunction runs = toConjunction(algebra, terms.negation(trace.path->conditions.back()));
      for (Expr other : runs.others)
        always = terms.both(always, other);
      for (const auto &[variable, constant] : runs.inequalities) {
        int64_t slope = variable.coefficient({block});
        Poly limit = variable + constant - Poly({block}, slope);
        if (slope < 0)
          blocks = terms.binary(Opcode::SMin, blocks, countWithin(algebra, limit, -slope));
        else
          always = terms.both(always, terms.less(terms.constant(-1), algebra.toTerm(limit)));
      }
    }
    Expr rows = terms.binary(Opcode::Mul, blocks, terms.constant(attention.rows));
    for (const Affine &inequality : tile.placement.enabledRows.inequalities)
      if (inequality.perRow == -1)
        rows = terms.binary(Opcode::SMin, rows, algebra.toTerm(inequality.rest + firstRow + 1));
    for (Expr other : tile.placement.enabledRows.others)
      always = terms.both(always, other);
    return terms.select(always, rows, terms.constant(0));
  }

  Expr absolute(Expr function, const Poly &firstKey) {
    Expr key = terms.argument(Argument::Key);
    Rewriter shift(terms, [&](Expr part) -> Expr {
      if (part == row || part == key)
        return algebra.toTerm(part == row ? localRow : Poly::atom(key) - firstKey);
      if (part->is(Opcode::IToF))
        return terms.remake(part, algebra.canonical(shift(part->arg(0))));
      return part->uses & UsesArgument ? nullptr : part;
    });
    return shift(function);
  }

  void addOutput(const StoredTile &tile) {
    Output output{{independentView(tile.placement, firstRow, "an output"), tile.placement.witnesses,
                   guessRows(tile)},
                  absolute(tile.function, 0),
                  tile.witnesses};
    if (output.rows->uses & (block->uses | UsesIteration))
      declineAt(tile.placement.source, "unexplained-store",
                "The stored rows are not all those below some limit.");
    attention.outputs.push_back(std::move(output));
  }

  /// Whether `function` gives `value` for a row that has seen no key.
  bool givesForEmptyRow(Expr function, Expr value) {
    if (!attention.initialSum->isConst(0))
      return false;
    for (Argument sum : {Argument::Output, Argument::Sum})
      function = replace(terms, function, terms.argument(sum), terms.constant(0));
    return replace(terms, function, terms.argument(Argument::Max), attention.initialMax) == value;
  }

  bool samePlace(const Placement &a, const Placement &b) {
    auto same = [&](const Poly &x, const Poly &y) {
      return x == y || algebra.equal(algebra.toTerm(x, 64), algebra.toTerm(y, 64));
    };
    return a.rows == b.rows && a.width == b.width && a.bytes == b.bytes && a.columns == b.columns &&
           same(a.origin, b.origin) && same(a.stride, b.stride);
  }

  /// The path stores the same function to the same place as the longest, and exactly to the rows
  /// below each output's limit.
  void checkOutputs(const Trace &trace) {
    const Trace &main = traces.front();
    for (const StoredTile &tile : trace.stores)
      if (!std::ranges::count(main.stores, tile.pointer, &StoredTile::pointer))
        declineAt(tile.placement.source, "unexplained-store", "Only some blocks make this store.");
    for (auto [model, output] : llvm::zip(main.stores, attention.outputs)) {
      auto tile = llvm::find_if(
          trace.stores, [&](const StoredTile &own) { return own.pointer == model.pointer; });
      Expr stored = terms.truth(false);
      if (tile != trace.stores.end()) {
        if (!samePlace(tile->placement, model.placement))
          declineAt(tile->placement.source, "irregular-address",
                    "This store goes elsewhere than on the kernel's other paths.");
        if (trace.steps.empty() && !givesForEmptyRow(model.function, tile->function))
          output.function = terms.select(trace.condition, tile->function, output.function);
        if (!trace.steps.empty() && tile->function != model.function)
          declineAt(tile->placement.source, "irregular-element",
                    "This stores another function of a row than the kernel's other paths do.");
        stored = tile->placement.enabledRows.contains(algebra, localRow, 0);
        output.witnesses.insert(tile->placement.witnesses.begin(), tile->placement.witnesses.end());
      }
      if (!solver.proves(
              terms.both(trace.condition, rowInBlock),
              terms.negation(terms.binary(Opcode::Xor, stored, terms.less(row, output.rows)))))
        throw Decline("unexplained-store", "The stored rows are not all those below some limit.",
                      tile == trace.stores.end() ? trace.path->lastBranch
                                                 : tile->placement.source->origin);
    }
  }

  /// The number of a step's first key. Where keys count from is a free choice: rows that the
  /// view skips, such as padding, are told from positions by not being whole tiles.
  Poly firstKeyOf(const Placement &keys) {
    Poly number = rowNumber(keys);
    auto choosesPlane = [](Expr atom) {
      return atom->is(Opcode::BlockId) || atom->uses & UsesFloat;
    };
    if (!keyOffset) {
      keyOffset.emplace();
      for (const Poly::Part &part : number.parts())
        if (!(part.monomial.uses() & (block->uses | UsesIteration)) &&
            (part.coefficient % keys.rows || llvm::any_of(part.monomial, choosesPlane)))
          *keyOffset += Poly(part.monomial, part.coefficient);
    }
    return number - *keyOffset;
  }

  void addOperand(Operand &operand, const Placement &placement, const Poly &start,
                  const std::string &what) {
    View view = independentView(placement, start, what);
    if (operand.witnesses.empty())
      operand.view = view;
    if (view != operand.view)
      declineAt(placement.source, "irregular-address",
                "One step reads " + what + " from another tensor or position than the rest.");
    operand.witnesses.insert(placement.witnesses.begin(), placement.witnesses.end());
  }

  void addStep(const Step &step) {
    Poly start = firstKeyOf(step.keys);
    addOperand(attention.queryOperand, step.queries, firstRow, "the queries");
    addOperand(attention.keyOperand, step.keys, start, "the keys");
    addOperand(attention.valueOperand, step.values, start, "the values");
    if (attention.valueOperand.view.columns != attention.outputs.front().view.columns)
      declineAt(step.values.source, "irregular-condition",
                "Other features of the values are read than are stored.");
    Expr score = absolute(step.score, start);
    scores[&step] = step.hasPattern ? Normalizer(algebra)(score) : score;
    if (steps.size() == 1) {
      attention.query = step.query;
      attention.keys = step.keys.rows;
      attention.type = step.type;
    }
    if (step.query != attention.query || step.type != attention.type)
      declineAt(score->is(Opcode::Argument) ? step.weights.elements.front() : score,
                "irregular-element", "One step computes its scores unlike the rest.");
    for (auto [all, own] : llvm::zip(attention.witnesses, step.witnesses))
      all.insert(own.begin(), own.end());
  }

  /// The step's score function, without the conditions under which a pipeline loaded ahead.
  Expr scoreOf(const Segment &segment, Expr given) {
    Expr score = scores.at(segment.step);
    if (!(score->uses & UsesIteration))
      return score;
    if (segment.iteration)
      given = terms.both(given, terms.less(segment.iteration, segment.count));
    score = Normalizer(algebra)(Rewriter(terms, [&](Expr part) -> Expr {
      if (!(part->uses & UsesIteration))
        return part;
      return part->width == 1 ? solver.decide(given, segment.settle(part)) : nullptr;
    })(score));
    score = withKeyForIteration(score, segment);
    if (score->uses & UsesIteration)
      declineAt(score, "irregular-element", "One step computes its scores unlike the rest.");
    return score;
  }

  /// What a step computes once for all its keys depends on the iteration, which a key tells too.
  Expr withKeyForIteration(Expr score, const Segment &segment) {
    Expr iteration = findFirst(score, Opcode::Iteration);
    int64_t stride = iteration ? segment.anyStart.coefficient({iteration}) : 0;
    if (stride < segment.step->keys.rows)
      return score;
    Poly first = segment.anyStart - Poly({iteration}, stride);
    Expr passed = algebra.toTerm(Poly::atom(terms.argument(Argument::Key)) - first);
    return replace(terms, score, iteration,
                   terms.binary(Opcode::SDiv, passed, terms.constant(stride)));
  }

  Coverage cover(const Trace &trace) {
    Expr rowIsStored = terms.both(rowInBlock, terms.less(row, attention.storedRows));
    Coverage coverage{&trace, rowIsStored, terms.both(trace.condition, rowIsStored)};
    if (!trace.steps.empty() && (trace.initialMax != traces.front().initialMax ||
                                 lastingSum(trace) != attention.initialSum))
      declineAt(trace.steps.front().step->max.front(), "not-online-softmax",
                "The kernel's paths start from different maxima or sums.");
    for (const Visited &visited : trace.steps) {
      const Step &step = *visited.step;
      if (steps.insert(&step))
        addStep(step);
      if (!solver.proves(coverage.given, step.queries.enabledRows.contains(algebra, localRow, 0)))
        declineAt(step.queries.source, "irregular-condition", "A stored row's query is not read.");
      Segment segment{&step};
      segment.settle = [this, &trace, visited](Expr term) {
        return trace.path->settle(terms, term, visited.loopsEnded);
      };
      segment.anyStart = firstKeyOf(step.keys);
      segment.start = algebra.congruent(segment.settle(algebra.toTerm(segment.anyStart)));
      if (visited.repeatedBy) {
        segment.iteration = visited.repeatedBy->iteration;
        segment.count = visited.repeatedBy->last;
      }
      segment.score = scoreOf(segment, coverage.given);
      coverage.segments.push_back(std::move(segment));
    }
    return coverage;
  }

  Algebra &algebra;
  Terms &terms;
  Solver &solver;
  const Execution &execution;
  Tracer tracer;
  std::vector<Trace> traces;
  llvm::SetVector<const Step *> steps;
  llvm::DenseMap<const Step *, Expr> scores;
  Attention attention{};

  Expr row, block = nullptr, rowInBlock = nullptr;
  Poly firstRow, localRow;
  std::optional<Poly> keyOffset;
};

} // namespace

Attention recovery::matchAttention(Algebra &algebra, Solver &solver, const Execution &execution) {
  return AttentionMatcher(algebra, solver, execution).match();
}
