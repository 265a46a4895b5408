// A sum of products can be cut into any steps: each key adds its term once, and nothing else
// changes the accumulator. Where a factor reads as zero, the key doesn't count.

#include "passes/recovery/prove/Accumulators.h"
#include "passes/recovery/prove/Alignment.h"
#include "passes/recovery/prove/Window.h"
#include "support/Error.h"
#include "llvm/ADT/SetVector.h"

using namespace resass;
using namespace resass::recovery;
using llvm::ArrayRef;

namespace {

struct Accumulator {
  Element type;
  /// Formulas, for the rows and the columns of the stored tile.
  std::array<Expr, 2> factors{};
  Expr initial = nullptr;
  /// Over Argument::Output and Product, if the product isn't simply added.
  Expr update = nullptr;
  /// A product that clamps its sums, if there is one.
  Expr saturating = nullptr;
  /// The loads along keys, in the order of the segments' reads.
  llvm::SetVector<unsigned> reads;
  std::vector<Coverage> coverages;
  Witnesses witnesses;
  std::array<Witnesses, 4> mapWitnesses;

  Element productType() const { return type == Element::I8 ? Element::I32 : Element::F32; }
  Element sumType() const { return update ? Element::F32 : productType(); }
};

/// The side whose factor comes straight from memory, and so tells where a step is.
unsigned leadingSide(const Tile &product) {
  for (unsigned side : {1, 0})
    if (const Tile &factor = *product.inputs[side];
        factor.is(Tile::Kind::Load) && factor.repeats == std::array{1U, 1U})
      return side;
  declineAt(product.terms.at(0, 0), "irregular-product",
            "Neither factor of a product comes straight from memory.");
}

class SumProver {
public:
  SumProver(Raised &raised, const SumsByPath &sums, Roles roles, std::array<Expr, 2> blocks,
            bool isFixed, size_t addends, size_t &progress)
      : algebra(raised.algebra), terms(algebra.terms), raiser(raised.raiser), traces(raised.traces),
        sums(sums), frame(algebra, raised.solver, raised.grid,
                          traces.front().stores.front().placement, roles, blocks),
        outputs(frame, traces), formulas(frame, raiser, outputs.extents), finder(frame),
        addends(addends), progress(progress) {
    program.isFixed = isFixed;
    if (isFixed)
      steps.emplace(algebra, sums.at(traces.front().path).histories.front());
  }

  TileProgram prove() {
    accumulators.resize(sums.at(traces.front().path).histories.size());
    for (auto [number, accumulator] : llvm::enumerate(accumulators)) {
      if (steps)
        learnStarts(number, accumulator);
      for (const Trace &trace : traces)
        if (!trace.stores.empty())
          cover(trace, number, accumulator);
    }
    checkOutputs();
    ++progress;
    program.keys = accumulators.front().coverages.front().segments.front().size;
    for (Accumulator &accumulator : accumulators)
      findWindow(accumulator);
    ++progress;
    describe();
    return std::move(program);
  }

private:
  Use useOn(const Trace &trace, Roles roles, llvm::function_ref<Argument(const Tile &)> nameOf) {
    return {roles, terms.both(trace.condition, outputs.isStored()), nameOf};
  }

  /// Keys count from the first one of the longest path.
  Poly firstKeyOf(const Tile &product, size_t number) {
    const Tile &first = *sums.at(traces.front().path).histories[number].steps.front().product;
    unsigned side = leadingSide(first);
    const Tile &model = *first.inputs[side], &own = *product.inputs[side];
    if (!own.is(Tile::Kind::Load))
      declineAt(product.terms.at(0, 0), "irregular-product",
                "One step computes a factor unlike the rest.");
    Poly origin = model.placement.origin.substitute(
        [](Expr atom) { return atom->is(Opcode::Iteration) ? Poly(0) : Poly::atom(atom); });
    Poly unit = model.isTransposed ? model.placement.stride : Poly(model.placement.bytes);
    return rowNumber({.origin = own.placement.origin - origin, .stride = unit});
  }

  KeyRead keyReadOf(const Tile &load, const Poly &start) {
    const Placement &placement = load.placement;
    Side keys = load.isTransposed ? placement.rowSide : placement.columnSide;
    int64_t repeats = load.repeats[1];
    if (repeats == 1)
      tightenEdges(algebra, keys);
    KeyRead read{unpacked(keys.area, repeats, placement.source), placement.zeroOutside,
                 placement.source};
    read.isOneLine = steps && load.terms.width == 1;
    if (steps)
      read.start = read.isOneLine ? start : start * repeats;
    return read;
  }

  Use useInStep(const Trace &trace, const Tile &product, const Poly &firstKey) {
    Use use = useOn(trace, frame.roles, Formulas::refuse);
    use.keys = product.inputs.front()->terms.width;
    use.firstKey = firstKey;
    use.steps = steps ? &*steps : nullptr;
    return use;
  }

  Expr factorOf(const Tile &product, unsigned side, Use use, Accumulator &accumulator) {
    use.roles = {frame.roles[side], Axis::Key};
    return formulas.of(*product.inputs[side], use, "a factor", accumulator.mapWitnesses[side]);
  }

  /// Null for a step that has none.
  Expr updateOf(const Tile &product, const Use &use, Witnesses &witnesses) {
    if (!product.update)
      return nullptr;
    Expr source = product.update->terms.at(0, 0);
    if (!steps)
      declineAt(source, "irregular-element", "The steps scale their products unlike each other.");
    Expr update = formulas.ofUpdate(*product.update, use, witnesses);
    frame.requireIndependent(update->uses, source, "irregular-element",
                             "A step's scale changes in more than what it reads.");
    return update;
  }

  /// Guesses where each load of a fixed loop begins, from the first step of its general iteration.
  void learnStarts(size_t number, Accumulator &accumulator) {
    const std::vector<History> &histories = sums.at(traces.front().path).histories;
    size_t place = &steps->model() - histories.front().steps.data();
    const Visited &model =
        histories[number].steps[std::min(place, histories[number].steps.size() - 1)];
    const Tile &product = *model.product;
    Use use = useInStep(traces.front(), product, steps->firstKeyOf(histories[number], model));
    use.isModel = true;
    for (unsigned side : {0, 1})
      factorOf(product, side, use, accumulator);
    accumulator.update = updateOf(product, use, accumulator.mapWitnesses[3]);
  }

  void cover(const Trace &trace, size_t number, Accumulator &accumulator) {
    Coverage &coverage = accumulator.coverages.emplace_back(
        &trace, outputs.isStored(), terms.both(trace.condition, outputs.isStored()));
    const History *history = historyOf(sums, trace, number, accumulators.size());
    if (!history)
      return;
    readStart(formulas, useOn(trace, frame.roles, Formulas::refuse), *history, accumulator.initial,
              accumulator.mapWitnesses[2]);
    for (const Visited &visited : history->steps) {
      const Tile &product = *visited.product;
      Segment segment(frame, trace, visited,
                      steps ? steps->firstKeyOf(*history, visited) : firstKeyOf(product, number));
      auto onKeyRead = [&](const Tile &load, Argument name, const Poly &start) {
        segment.note(accumulator.reads, unsigned(name), keyReadOf(load, start));
      };
      Use use = useInStep(trace, product, segment.anyStart);
      use.onKeyRead = onKeyRead;
      for (unsigned side : {0, 1}) {
        Expr factor = factorOf(product, side, use, accumulator);
        if (Expr known = std::exchange(accumulator.factors[side], factor); known && known != factor)
          declineAt(segment.source, "irregular-element",
                    "One step reads a factor unlike the rest.");
        frame.requireIndependent(factor->uses & UsesIteration, segment.source, "irregular-element",
                                 "A factor changes from step to step in more than its keys.");
      }
      if (updateOf(product, use, accumulator.mapWitnesses[3]) != accumulator.update)
        declineAt(segment.source, "irregular-element",
                  "The steps scale their products unlike each other.");
      Element type = segment.source->variant<Element>();
      if (!accumulator.witnesses.empty() && type != accumulator.type)
        declineAt(segment.source, "irregular-product", "The steps multiply different types.");
      accumulator.type = type;
      if (segment.source->value & saturateBit)
        accumulator.saturating = segment.source;
      accumulator.witnesses.insert(product.witnesses.begin(), product.witnesses.end());
      coverage.segments.push_back(std::move(segment));
      ++progress;
    }
  }

  void checkOutputs() {
    llvm::SmallVector<Expr> initial;
    for (size_t i = 0; i < accumulators.size(); i += addends)
      initial.push_back(accumulators[i].initial);
    checkSums(outputs, formulas, raiser, sums, initial);
    // What only one side of a parameter's branch reads may not exist for the other.
    for (size_t number = firstLoadName; formulas.loadNamed(inputNumbered(number)); ++number) {
      Argument name = inputNumbered(number);
      auto isInLoop = [&](const Accumulator &sum) {
        return mentions(sum.initial, name) || mentions(sum.factors[0], name) ||
               mentions(sum.factors[1], name) || (sum.update && mentions(sum.update, name));
      };
      if (Expr isOn = outputs.whenRead(name);
          !isTautology(isOn) && llvm::none_of(accumulators, isInLoop)) {
        View &view = formulas.loadNamed(name)->view;
        if (view.uses() & UsesLoad)
          declineAt(isOn, "irregular-address",
                    "Only one side of a branch looks up a tensor's place.");
        view.rows = terms.select(isOn, view.rows, terms.constant(0));
      }
    }
  }

  /// Gives the loads the bounds that the window doesn't.
  void limitReads(const Accumulator &accumulator) {
    for (auto [place, name] : llvm::enumerate(accumulator.reads)) {
      Expr limit = finder.findLimit(accumulator.coverages, place);
      if (limits.try_emplace(name, limit).first->second != limit)
        declineAt(accumulator.coverages.front().segments.front().reads[place].source,
                  "irregular-condition", "A factor's bound differs from sum to sum.");
      if (!limit)
        continue;
      Reference &load = *formulas.loadNamed(static_cast<Argument>(name));
      frame.requireIndependent(limit->uses, accumulator.coverages.front().segments.front().source,
                               "irregular-condition",
                               "A factor's bound differs from tile to tile.");
      Expr &size = load.axes.front() == Axis::Key ? load.view.rows : load.view.columns;
      size = countWithin(algebra, algebra.congruent(limit) - 1,
                         accumulator.coverages.front().segments.front().reads[place].isOneLine
                             ? 1
                             : load.repeatsAlong(Axis::Key));
    }
  }

  /// A key counts only if each plain factor reads it. The others must then be zeros.
  void maskUnread(Accumulator &accumulator) {
    for (auto [place, name] : llvm::enumerate(accumulator.reads)) {
      auto isNamed = [&](Expr factor) {
        return factor->is(Opcode::Argument) && factor->value == name;
      };
      auto fails = [&](Area KeyRead::*area) {
        return finder.findSegment(accumulator.coverages, [&](Expr visited, const Segment &segment) {
          const KeyRead &read = segment.reads[place];
          Area wanted = area ? read.*area : Area{{}, {read.zeroOutside}};
          return !frame.solver.proves(visited, finder.visits(segment, wanted, 0, true));
        });
      };
      if (llvm::none_of(accumulator.factors, isNamed) || !fails(&KeyRead::area) || fails(nullptr))
        continue;
      for (Coverage &coverage : accumulator.coverages)
        for (Segment &segment : coverage.segments) {
          const KeyRead &read = segment.reads[place];
          segment.masking = read.source->origin;
          segment.mask.others.insert(read.area.others.begin(), read.area.others.end());
          for (const Affine &bound : read.area.inequalities)
            segment.mask.inequalities.push_back({0, bound.perRow, bound.rest});
        }
    }
  }

  void findWindow(Accumulator &accumulator) {
    if (!steps)
      maskUnread(accumulator);
    limitReads(accumulator);
    Interval window = finder.find(accumulator.coverages, outputs.switches);
    Expr source = accumulator.coverages.front().segments.front().source;
    frame.requireIndependent(window.end->uses, source, "window-shape",
                             "The keys that are summed differ from tile to tile.");
    if (!window.first->isConst(0) || window.end->uses & UsesArgument ||
        (program.end && program.end != window.end &&
         !frame.solver.proves(terms.truth(true), terms.equal(program.end, window.end))))
      declineAt(source, "window-shape", "The products don't all sum one run of keys upwards.");
    program.first = window.first;
    program.end = window.end;
  }

  /// A sum that may be clamped depends on its order. One of few bytes never is.
  void guardSaturation() {
    constexpr int64_t longestStep = 1024;
    int64_t limit = (1 << 17) / int64_t(addends);
    Expr isShort = nullptr;
    for (const Accumulator &own : accumulators) {
      if (!own.saturating || own.update)
        continue;
      // Where blocks share out the keys, a limit on their number limits each share.
      Expr keys =
          !(program.end->uses & UsesDevice) ? program.end : walk(program.end, [&](Expr part) {
            return part->is(Opcode::Param) &&
                           frame.solver.proves(
                               terms.less(part, terms.constant(limit - longestStep)),
                               terms.less(program.end, terms.constant(limit)))
                       ? Visit::Stop
                       : Visit::Descend;
          });
      if (!keys || !own.initial->isConst(0))
        declineAt(own.saturating, "irregular-product", "A sum may reach the limit that clamps it.");
      isShort = terms.less(keys, terms.constant(keys == program.end ? limit : limit - longestStep));
    }
    if (isShort)
      program.guards.push_back(
          {"no-saturation", "a sum of integers has fewer than 2^17 terms", isShort});
  }

  const Node *addMap(std::deque<Node> &nodes, Expr function, llvm::SmallVector<Axis, 2> axes,
                     Element element, const Witnesses &witnesses) {
    // A factor that is only read keeps the order of its axes in memory.
    if (const Reference *load = function->is(Opcode::Argument)
                                    ? formulas.loadNamed(static_cast<Argument>(function->value))
                                    : nullptr;
        load && load->axes.size() == 2)
      axes = load->axes;
    return formulas.addMap(nodes,
                           {Node::Kind::Map, std::move(axes), element, 0, {}, witnesses, function},
                           [](Argument) -> const Node * { return nullptr; });
  }

  /// The scales are read first, so that they arrive while the product runs.
  const Node *addUpdate(const Accumulator &accumulator, Node product, const Node *before) {
    product.element = accumulator.productType();
    Node map{Node::Kind::Map,   product.axes, Element::F32, 0, {}, accumulator.mapWitnesses[3],
             accumulator.update};
    formulas.addLoads(program.step, map);
    const Node *own = &program.step.emplace_back(std::move(product));
    return formulas.addMap(program.step, map,
                           [&](Argument name) { return name == Argument::Output ? before : own; });
  }

  void describe() {
    frame.describe(program);
    for (auto [number, accumulator] : llvm::enumerate(accumulators)) {
      Node sum{Node::Kind::Carried, {Axis::Row, Axis::Column}, accumulator.sumType()};
      if (number % addends == 0) {
        const Node *initial = addMap(program.before, accumulator.initial, sum.axes, sum.element,
                                     accumulator.mapWitnesses[2]);
        const Node *current = &program.step.emplace_back(sum);
        program.carried.push_back({initial, current, current, &program.after.emplace_back(sum)});
      }
      TileProgram::Carry &carry = program.carried.back();
      sum.kind = Node::Kind::Product;
      sum.witnesses = accumulator.witnesses;
      for (Axis role : {Axis::Row, Axis::Column}) {
        unsigned side = frame.roles[1] == role;
        sum.inputs.push_back(addMap(program.step, accumulator.factors[side], {role, Axis::Key},
                                    accumulator.type, accumulator.mapWitnesses[side]));
      }
      if (accumulator.update)
        carry.next = addUpdate(accumulator, sum, carry.next);
      else {
        sum.inputs.push_back(carry.next);
        carry.next = &program.step.emplace_back(sum);
      }
    }
    outputs.describe(program, formulas, accumulators.front().sumType(), [&](Argument name) {
      return program.carried[size_t(name) - size_t(Argument::FirstInput)].result;
    });
    guardVectors(algebra, program);
    guardSaturation();
    program.derived = {{"sums", steps ? "the loop keeps the original's steps and their order"
                                      : "the loop only adds products, so its results don't depend "
                                        "on how the keys are blocked"},
                       {"window", "on every path, each key that isn't zero is added once"}};
  }

  Algebra &algebra;
  Terms &terms;
  Raiser &raiser;
  ArrayRef<Trace> traces;
  const SumsByPath &sums;
  Frame frame;
  Outputs outputs;
  Formulas formulas;
  WindowFinder finder;
  std::optional<FixedSteps> steps;
  /// The products that a step adds to each sum. Each has an Accumulator of its own.
  size_t addends;
  /// Counts the products that are covered, and then the later stages that are passed.
  size_t &progress;
  std::vector<Accumulator> accumulators;
  /// By the name of a load, the key from which on it reads zeros. Null if it has no such bound.
  std::map<unsigned, Expr> limits;
  TileProgram program{};
};

/// With each history dealt out to so many in turn. Nothing unless they get equal shares.
std::optional<SumsByPath> dealtOut(SumsByPath sums, size_t addends) {
  for (PathSums &own : llvm::make_second_range(sums))
    for (const History &whole : std::exchange(own.histories, {})) {
      if (whole.steps.size() % addends)
        return std::nullopt;
      own.histories.resize(own.histories.size() + addends, {{}, whole.initial});
      for (auto [number, step] : llvm::enumerate(whole.steps))
        own.histories[own.histories.size() - addends + number % addends].steps.push_back(step);
    }
  return sums;
}

/// The tensor cores take their second factor from shared memory: as it is, and in 8 bits only with
/// its keys in a row. So a factor that isn't like that must be the first.
Roles chooseRoles(const Tile &product) {
  auto suitsSecond = [&](const Tile *factor) {
    return factor->is(Tile::Kind::Load) && (factor->placement.bytes > 1 || !factor->isTransposed);
  };
  if (!suitsSecond(product.inputs[1]) && suitsSecond(product.inputs[0]))
    return {Axis::Column, Axis::Row};
  return {Axis::Row, Axis::Column};
}

} // namespace

TileProgram recovery::proveSums(Raised &raised) {
  for (Trace &trace : raised.traces)
    for (StoredTile &tile : trace.stores)
      for (Side *side : {&tile.placement.rowSide, &tile.placement.columnSide})
        tightenEdges(raised.algebra, *side);
  SumsByPath sums = findSums(raised);
  for (const PathSums &own : llvm::make_second_range(sums))
    if (!own.totals.empty())
      declineAt(own.totals.front()->terms.at(0, 0), "irregular-element",
                "An output is no function of whole products.");
  const Trace &main = raised.traces.front();
  Roles roles = chooseRoles(*sums.at(main.path).histories.front().steps.front().product);

  // Along an axis on which the tiles differ in more than their position, they stay as they are.
  const Placement &output = main.stores.front().placement;
  Expr rows = raised.grid.axisOfRows(output), columns = raised.grid.axisOfColumns(output);
  llvm::SetVector<std::pair<Expr, Expr>> choices;
  choices.insert_range(std::array<std::pair<Expr, Expr>, 4>{
      {{rows, columns == rows ? nullptr : columns}, {nullptr, columns}, {rows, nullptr}, {}}});
  bool hasUpdates = sums.at(main.path).histories.front().steps.front().product->update;
  // The cause is that of the attempt that came furthest. Among equals it is that of the likeliest
  // kind of loop, with the fewest demands on the tiles.
  std::optional<Decline> reason;
  std::pair<size_t, bool> furthest;
  for (auto [down, across] : choices)
    for (auto [isFixed, addends] :
         {std::pair(false, 1), {true, 1}, {false, 2}, {false, 3}, {false, 4}}) {
      size_t progress = 0;
      try {
        if (std::optional<SumsByPath> parts = dealtOut(sums, addends))
          return SumProver(raised, *parts, roles, {down, across}, isFixed, addends, progress)
              .prove();
      } catch (const Decline &decline) {
        if (std::pair own(progress, isFixed == hasUpdates && addends == 1); own >= furthest) {
          furthest = own;
          reason = decline;
        }
      }
    }
  throw Decline(*reason);
}
