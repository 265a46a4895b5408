#include "passes/recovery/prove/Outputs.h"

#include "passes/recovery/prove/RangeGuards.h"
#include "passes/recovery/symbolic/Rewrite.h"
#include "support/Error.h"
#include "llvm/ADT/SmallVectorExtras.h"

using namespace resass;
using namespace resass::recovery;

static Expr &extentOf(View &view, unsigned dimension) {
  return dimension ? view.columns : view.rows;
}

static const Side &sideOf(const Placement &placement, unsigned dimension) {
  return dimension ? placement.columnSide : placement.rowSide;
}

/// A guess at the number of rows or columns that a tile is stored to, over the whole grid. What
/// decides for a whole plane goes with the rows.
Expr Outputs::guessExtent(const Placement &placement, unsigned dimension) const {
  Axis role = frame.roles[dimension];
  const Frame::Parallel &axis = frame[role],
                        &other = frame[role == Axis::Row ? Axis::Column : Axis::Row];
  Expr blocks = frame.blocksAlong(role), always = terms.truth(true);
  auto addConditions = [&](const Area &area) {
    for (Expr condition : area.others)
      always = terms.both(always, condition);
    for (const Affine &bound : area.inequalities) {
      int64_t slope = axis.block ? bound.rest.coefficient({axis.block}) : 0;
      if (bound.perRow || (other.block && bound.rest.coefficient({other.block})))
        continue;
      if (slope < 0)
        blocks = terms.binary(Opcode::SMin, blocks,
                              countWithin(algebra, bound.rest - Poly({axis.block}, slope), -slope));
      else
        always = terms.both(always, terms.less(terms.constant(-1), algebra.toTerm(bound.rest)));
    }
  };
  for (const Trace &trace : traces) {
    if (!trace.stores.empty() || trace.path->conditions.empty())
      continue;
    Conjunction runs = toConjunction(algebra, terms.negation(trace.path->conditions.back()));
    Area area{{}, runs.others};
    for (const auto &[variable, constant] : runs.inequalities)
      area.inequalities.push_back({0, 0, variable + constant});
    addConditions(area);
  }
  addConditions(sideOf(placement, dimension).area);
  Expr extent = terms.binary(Opcode::Mul, blocks, terms.constant(axis.size));
  for (const Affine &bound : sideOf(placement, dimension).area.inequalities)
    if (bound.perRow == -1)
      extent = terms.binary(Opcode::SMin, extent, algebra.toTerm(bound.rest + axis.first + 1));
  return dimension ? extent : terms.select(always, extent, terms.constant(0));
}

Outputs::Outputs(const Frame &frame, llvm::ArrayRef<Trace> traces)
    : frame(frame), algebra(frame.algebra), terms(frame.terms), traces(traces) {
  for (const StoredTile &tile : traces.front().stores) {
    Reference &own = all.emplace_back().reference;
    own.axes.assign(frame.roles.begin(), frame.roles.begin() + (tile.placement.width > 1 ? 2 : 1));
    own.view = frame.viewOf(tile.placement, own, 0, "an output");
    for (auto [dimension, axis] : llvm::enumerate(own.axes)) {
      if (!frame.isParallel(axis))
        continue;
      Expr extent = extentOf(own.view, dimension) = guessExtent(tile.placement, dimension);
      frame.requireIndependent(extent->uses, tile.placement.source, "unexplained-store",
                               "The stored rows are not all those below some limit.");
      Expr &most = extents[axis == Axis::Column];
      most = most ? terms.binary(Opcode::SMax, most, extent) : extent;
    }
  }
  for (Expr &most : extents)
    most = most ? frame.solver.simplify(terms.truth(true), most) : nullptr;
}

Expr Outputs::isStored() const {
  Expr stored = frame.inBlock;
  for (Axis axis : {Axis::Row, Axis::Column})
    if (Expr extent = extents[axis == Axis::Column])
      stored = terms.both(stored, terms.less(frame[axis].position, extent));
  return stored;
}

/// Blocks that compute nothing may store a vector's rows elsewhere, by so many bytes.
bool Outputs::divert(const Trace &trace, const Poly &distance, Reference &output) const {
  View &view = output.view;
  std::optional<Poly> lines = view.stride.isConstant() && view.stride != 0
                                  ? distance.over(view.stride.constant())
                                  : std::nullopt;
  if (trace.computes() || output.axes.size() > 1 || view.paging || frame[Axis::Column].size ||
      !lines || !frame.isIndependent(distance.uses()))
    return false;
  Poly row = Poly::atom(frame[Axis::Row].position);
  view.line = terms.select(trace.condition, algebra.toTerm(row + *lines, 64),
                           view.line ? view.line : algebra.toTerm(row, 64));
  view.isPresent = terms.truth(true);
  return true;
}

void Outputs::checkPlace(const Trace &trace, const StoredTile *tile, const StoredTile &model,
                         Output &output) const {
  auto same = [&](const Poly &x, const Poly &y) {
    return x == y || algebra.equal(algebra.toTerm(x, 64), algebra.toTerm(y, 64));
  };
  Reference &own = output.reference;
  if (tile) {
    const Placement &a = tile->placement, &b = model.placement;
    if (!(same(a.origin, b.origin) || divert(trace, a.origin - b.origin, own)) ||
        !same(a.stride, b.stride) || a.lookup != b.lookup || a.groups != b.groups ||
        tile->addition != model.addition ||
        (own.axes.back() == Axis::Feature &&
         wholeColumns(algebra, a, "an output") != wholeColumns(algebra, b, "an output")))
      declineAt(a.source, "irregular-address",
                "This store goes elsewhere than on the kernel's other paths.");
    own.witnesses.insert(a.witnesses.begin(), a.witnesses.end());
  }
  Expr stored = terms.truth(tile != nullptr), wanted = terms.truth(true);
  for (auto [dimension, axis] : llvm::enumerate(own.axes)) {
    if (!frame.isParallel(axis))
      continue;
    if (tile)
      stored = terms.both(
          stored, sideOf(tile->placement, dimension).area.contains(algebra, frame[axis].local, 0));
    wanted = terms.both(wanted, terms.less(frame[axis].position, extentOf(own.view, dimension)));
  }
  if (!frame.solver.proves(terms.both(trace.condition, frame.inBlock),
                           terms.negation(terms.binary(Opcode::Xor, stored, wanted))))
    throw Decline("unexplained-store", "The stored rows are not all those below some limit.",
                  tile ? tile->placement.source->origin : trace.path->lastBranch);
}

static std::set<Expr, ById> wordsReadBy(std::initializer_list<Expr> roots) {
  std::set<Expr, ById> words;
  for (Expr root : roots)
    walk(root, [&](Expr part) {
      if (part->is(Opcode::Load))
        words.insert(part);
      return part->uses & UsesLoad ? Visit::Descend : Visit::Skip;
    });
  return words;
}

/// The function that gives each path's, where parameters choose among them.
Expr Outputs::merge(llvm::ArrayRef<Outcome> paths) {
  const Outcome *odd = llvm::find_if(
      paths, [&](const Outcome &own) { return own.function != paths.front().function; });
  if (odd == paths.end())
    return paths.front().function;
  for (Expr condition : llvm::reverse(paths.front().trace->path->conditions)) {
    auto having = [&](Expr wanted) {
      return llvm::filter_to_vector(paths, [&](const Outcome &own) {
        return llvm::is_contained(own.trace->path->conditions, wanted);
      });
    };
    auto with = having(condition), without = having(terms.negation(condition));
    if (frame.roles[1] != Axis::Feature && isSwitch(condition) && !without.empty() &&
        with.size() + without.size() == paths.size()) {
      switches.insert_range(std::array{condition, terms.negation(condition)});
      Expr chosen = merge(with), other = merge(without);
      // Both sides are computed, so neither may read a word that only it is known to have.
      if (wordsReadBy({condition, chosen}) == wordsReadBy({condition, other}))
        return terms.select(condition, chosen, other);
      break;
    }
  }
  declineAt(odd->tile->placement.source, "irregular-element",
            "This stores another function of a row than the kernel's other paths do.");
}

Expr Outputs::switchesOf(const Trace &trace) const {
  Expr holding = terms.truth(true);
  for (Expr condition : trace.path->conditions)
    if (trace.computes() ? switches.contains(condition) : isSwitch(condition))
      holding = terms.both(holding, condition);
  return holding;
}

static bool isRacing(Expr value) {
  Expr unknown = findFirst(value, Opcode::Undefined);
  return unknown && reasonOf(unknown) == Undefined::RacingShared;
}

void Outputs::check(
    llvm::function_ref<Expr(const Trace &, const StoredTile &, Witnesses &)> functionOf,
    llvm::function_ref<Expr(Expr)> whenEmpty) {
  const Trace &main = traces.front();
  for (const Trace &trace : traces)
    for (const StoredTile &tile : trace.stores)
      if (!std::ranges::count(main.stores, tile.pointer, &StoredTile::pointer))
        declineAt(tile.placement.source, "unexplained-store", "Only some blocks make this store.");
  for (auto [model, output] : llvm::zip(main.stores, all)) {
    std::vector<Outcome> computing, idle;
    for (const Trace &trace : traces) {
      auto found = std::ranges::find(trace.stores, model.pointer, &StoredTile::pointer);
      const StoredTile *tile = found == trace.stores.end() ? nullptr : &*found;
      checkPlace(trace, tile, model, output);
      if (tile && !trace.computes() && llvm::all_of(tile->values.elements, isRacing))
        hasIdleRace = true;
      else if (tile)
        (trace.computes() ? computing : idle)
            .push_back(
                outcomes.emplace_back(&trace, tile, functionOf(trace, *tile, output.witnesses)));
    }
    Expr usual = output.function = merge(computing);
    for (const Outcome &own : idle) {
      Expr expected = usual;
      for (Expr condition : own.trace->path->conditions)
        expected = switches.contains(condition) ? assuming(terms, expected, condition) : expected;
      if (own.function != whenEmpty(expected))
        output.function = terms.select(own.trace->condition, own.function, output.function);
    }
  }
}

Expr Outputs::whenRead(Argument name) const {
  Expr any = terms.truth(false);
  for (const Outcome &outcome : outcomes)
    if (mentions(outcome.function, name))
      any = terms.either(any, switchesOf(*outcome.trace));
  return any;
}

void Outputs::describe(TileProgram &program, Formulas &formulas, Element accumulated,
                       llvm::function_ref<const Node *(Argument)> nodeOf) const {
  program.storedRows = extents[0];
  if (hasIdleRace)
    program.assumed.push_back({"some-step", "each block that stores takes a step, since the "
                                            "original's result otherwise depends on a race"});
  for (auto [output, tile] : llvm::zip(all, traces.front().stores)) {
    Node map{.kind = Node::Kind::Map,
             .axes = output.reference.axes,
             .element = tile.addition.value_or(elementOf(output.function, accumulated)),
             .features = output.reference.view.width,
             .witnesses = output.witnesses,
             .function = withoutIdleGuards(terms, output.function, false)};
    if (bitsOf(map.element) != 8 * output.reference.view.bytes)
      declineAt(tile.placement.source, "unexplained-store", "An output's elements are too wide.");
    program.stores.push_back(
        {output.reference, formulas.addMap(program.after, map, nodeOf), tile.addition.has_value()});
  }
}
