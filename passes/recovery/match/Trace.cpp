#include "passes/recovery/match/Trace.h"

#include "passes/recovery/symbolic/Rewrite.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/SmallVectorExtras.h"

using namespace resass;
using namespace resass::recovery;
using llvm::ArrayRef;

/// The state of the online softmax between two steps.
struct Tracer::Accumulators {
  Matrix outputs;
  /// For each row. Empty where nothing later depends on it.
  std::vector<Expr> max;
  /// Rows, each with terms that add up to its sum.
  std::vector<std::pair<unsigned, std::vector<Expr>>> sums;

  bool isInitial() const {
    return llvm::all_of(outputs.elements, [](Expr element) { return element->isConst(0); });
  }

  template <typename Visitor>
  void forEach(Visitor visit) {
    llvm::for_each(outputs.elements, visit);
    llvm::for_each(max, visit);
    for (auto &[row, parts] : sums) {
      llvm::for_each(parts, visit);
      llvm::sort(parts, ById());
    }
  }
};

/// The elements stored through one pointer.
struct Tracer::Written {
  Expr pointer;
  std::vector<Access> accesses;
  std::vector<Expr> values;
};

static Expr pointerOf(const Poly &address) {
  for (const Poly::Part &part : address.parts())
    if (part.coefficient == 1 && part.monomial.size() == 1 && part.monomial.front()->width == 64)
      return part.monomial.front();
  return nullptr;
}

/// What a store writes, without the selects that its own condition decides.
static Expr storedValue(Terms &terms, const GlobalStore &store) {
  auto isImplied = [&](Expr condition) {
    return isTautology(terms.either(terms.negation(store.enabled), condition));
  };
  Expr value = store.value;
  while (value->is(Opcode::Select) &&
         (isImplied(value->arg(0)) || isImplied(terms.negation(value->arg(0)))))
    value = value->arg(isImplied(value->arg(0)) ? 1 : 2);
  return value;
}

std::vector<Tracer::Written> Tracer::groupStores(const Path &path) {
  std::vector<Written> groups;
  llvm::DenseSet<std::tuple<Expr, uint32_t, Expr, Expr>> seen;
  for (const GlobalStore &store : path.stores) {
    // A term of its own, so that a decline can name the store.
    terms.origin = store.origin;
    Expr source = terms.make(Opcode::List, 0, terms.constant(store.origin), 1);
    Expr address = path.settle(terms, store.address);
    Expr value = storedValue(terms, store), pointer = pointerOf(algebra.address(address));
    if (!pointer)
      declineAt(source, "unexplained-store", "This store is not through a pointer parameter.");
    // Several threads may store the same thing.
    if (!seen.insert(
                 {algebra.toTerm(algebra.address(address), 64), store.offset, value, store.enabled})
             .second)
      continue;
    auto group = llvm::find_if(groups, [&](const Written &w) { return w.pointer == pointer; });
    if (group == groups.end())
      group = groups.insert(group, {pointer});
    auto shape = shapes.find(pointer);
    bool isPair = value->width == 32 &&
                  (shape == shapes.end() ? value->is(Opcode::Pack) : shape->second.second == 2);
    for (unsigned i = 0; i < (isPair ? 2 : 1); ++i) {
      group->accesses.push_back(
          {address, store.offset + 2 * i, path.settle(terms, store.enabled), source});
      group->values.push_back(isPair ? terms.half(value, i) : value);
    }
  }
  llvm::stable_sort(
      groups, [](const Written &a, const Written &b) { return a.values.size() > b.values.size(); });
  return groups;
}

Step &Tracer::stepBehind(const Matrix &outputs) {
  std::unique_ptr<Step> &step = steps[terms.make(Opcode::List, 0, outputs.elements)];
  if (!step)
    step = matchStep(algebra, solver, outputs);
  return *step;
}

/// The product nearest to the top of `value`. Row sums lead to products too, but further down.
static Expr nearestProduct(Expr value) {
  llvm::SmallSetVector<Expr, 16> queue;
  queue.insert(value);
  for (size_t i = 0; i < queue.size(); ++i) {
    if (queue[i]->is(Opcode::Dot))
      return queue[i];
    if (queue[i]->uses & UsesDot)
      queue.insert_range(queue[i]->args());
  }
  return nullptr;
}

/// The outermost additions in `value` that hold nothing but sums of weights.
static Expr findRowSum(Expr value, const Step &step, unsigned row, Expr output) {
  ArrayRef<Expr> weights =
      ArrayRef(step.weights.elements).slice(row * step.weights.width, step.weights.width);
  auto isScaled = [&](Expr part) {
    return (part->is(Opcode::FFma) || part->is(Opcode::FMul)) && !step.isFirst() &&
           llvm::is_contained(part->args().take_front(2), step.factor[row]);
  };
  auto leadsToWeight = [&](Expr summand) {
    while (!isScaled(summand) && summand->op >= Opcode::FAdd && summand->op <= Opcode::FOddSum)
      summand = summand->args().back();
    return isScaled(summand) || llvm::is_contained(weights, summand);
  };
  return walk(value, [&](Expr part) {
    if (part == output || part == step.max[row] || part->is(Opcode::Dot) || !(part->uses & UsesDot))
      return Visit::Skip;
    // An addend from elsewhere, such as an attention sink, belongs to the epilogue.
    bool isSum = (part->is(Opcode::FAdd) || part->is(Opcode::FOddSum)) &&
                 llvm::all_of(part->args(), leadsToWeight);
    return (isScaled(part) && part->is(Opcode::FFma)) || isSum ? Visit::Stop : Visit::Descend;
  });
}

/// ptxas tests a sum for zero as `a == -b`, which is the same for finite parts.
static Rewriter comparingSums(Terms &terms) {
  return {terms, [&terms](Expr part) -> Expr {
            if (!(part->uses & UsesDot) || part->is(Opcode::Dot) || part->is(Opcode::FMax))
              return part;
            // Bits 0 and 2 of a comparison are "less" and "greater".
            uint64_t outcomes = part->value >> variantShift;
            if (!part->is(Opcode::FCmp) || !part->arg(1)->is(Opcode::FNeg) ||
                (outcomes ^ outcomes >> 2) & 1 || part->value & flushBit)
              return nullptr;
            terms.origin = part->origin;
            Expr sum = terms.binary(Opcode::FAdd, part->arg(0), part->arg(1)->arg(0));
            return terms.make(Opcode::FCmp, 1, {sum, terms.constant(0)}, part->value);
          }};
}

static void checkRising(Terms &terms, const Placement &output) {
  for (unsigned axis = 0; axis < 3; ++axis)
    if (rowNumber(output).coefficient({terms.leaf(Opcode::BlockId, axis)}) == -int64_t{output.rows})
      throw FallingTiles(axis, output.source->origin);
}

Tracer::Accumulators Tracer::readEpilogue(ArrayRef<Written> written, Trace &trace) {
  // The largest tile holds the accumulators, with one feature for each right operand.
  const Written &main = written.front();
  std::vector<Expr> products;
  llvm::DenseMap<Expr, unsigned> uses;
  for (auto [value, access] : llvm::zip(main.values, main.accesses)) {
    Expr product = nearestProduct(value);
    if (!product) {
      Expr unwritten = findFirst(value, Opcode::Undefined);
      declineAt(unwritten ? unwritten : access.source, "not-attention",
                "What this stores is not the result of a matrix product.");
    }
    products.push_back(product);
    ++uses[unchain(terms, product).left];
  }
  auto counts = llvm::map_to_vector(
      products, [&](Expr product) { return uses[unchain(terms, product).left]; });
  unsigned width = counts[mostCommon<unsigned>(counts)], rows = main.values.size() / width;

  Accumulators state{{std::vector<Expr>(products.size()), width}};
  for (const Written &tile : written) {
    unsigned bytes = tile.values.front()->width / 8;
    unsigned tileWidth = tile.values.size() > rows * (width + 1) / 2 ? width : 1;
    for (auto [value, access] : llvm::zip(tile.values, tile.accesses))
      if (value->width != 8 * bytes)
        declineAt(access.source, "unexplained-store", "This stores an element of another size.");
    shapes.try_emplace(tile.pointer, tileWidth, bytes);
    trace.stores.push_back(
        {tile.pointer, place(algebra, tile.accesses, tileWidth, bytes, "an output")});
    checkRising(terms, trace.stores.front().placement);
    if (trace.stores.back().placement.rows != rows)
      declineAt(tile.accesses.front().source, "unexplained-store",
                "An output has more or fewer rows than the block computes.");
  }
  for (auto [product, position] : llvm::zip(products, trace.stores.front().placement.positions))
    state.outputs.elements[position] = product;

  const Step &last = stepBehind(state.outputs);
  llvm::DenseSet<Expr> sums;
  Rewriter compareSums = comparingSums(terms);
  for (auto [tile, stored] : llvm::zip(written, trace.stores)) {
    const Placement &placement = stored.placement;
    std::vector<Expr> values(tile.values.size());
    for (auto [i, position] : llvm::enumerate(placement.positions))
      values[position] = compareSums(tile.values[i]);
    Function function(algebra, "an output");
    for (auto [position, value] : llvm::enumerate(values)) {
      unsigned row = position / placement.width;
      Expr output = placement.width == width ? state.outputs.elements[position] : nullptr;
      Expr sum = findRowSum(value, last, row, output);
      if (sum && sums.insert(sum).second)
        state.sums.push_back({row, {sum}});
      function.add(
          value,
          {{output, Argument::Output}, {sum, Argument::Sum}, {last.max[row], Argument::Max}});
    }
    stored.function = trace.path->settle(terms, function.finish(placement.width));
    stored.witnesses = function.witnesses;
  }
  return state;
}

Tracer::Accumulators Tracer::stepBack(Accumulators state, Visited &visited) {
  Step &step = stepBehind(state.outputs);
  visited.step = &step;
  for (auto [used, computed] : llvm::zip(state.max, step.max))
    if (used != computed)
      declineAt(used, "not-online-softmax",
                "A step starts from another maximum than the last one's.");
  for (auto &[row, parts] : state.sums)
    parts = step.previousSum(row, parts);
  return {step.previous, step.oldMax, std::move(state.sums)};
}

/// Records the steps of a loop's body, and gives the state in which the loop was entered.
Tracer::Accumulators Tracer::throughLoop(const Accumulators &head, size_t loop, Trace &trace) {
  const LoopRun &run = trace.path->loops[loop];
  auto bind = [&](Expr CarriedValue::*value) {
    Accumulators state = head;
    state.forEach([&](Expr &term) {
      if (!term->is(Opcode::Carried) || execution.carried[term->value].iteration != run.iteration ||
          !execution.carried[term->value].next)
        declineAt(term, "not-online-softmax",
                  "The loop doesn't carry this value to its next step.");
      term = execution.carried[term->value].*value;
    });
    return state;
  };
  Accumulators state = bind(&CarriedValue::next);
  do
    state = stepBack(std::move(state), trace.steps.emplace_back(Visited{nullptr, loop, &run}));
  while (!state.isInitial() && state.outputs.elements.front()->is(Opcode::Dot));
  if (state.outputs.elements != head.outputs.elements || state.max != head.max ||
      state.sums != head.sums)
    throw Decline("not-online-softmax", "The loop mixes up the values that it carries.",
                  trace.path->lastBranch);
  return bind(&CarriedValue::entry);
}

void Tracer::readInitial(const Accumulators &state, Trace &trace) {
  auto common = [&](ArrayRef<Expr> values, uint32_t otherwise) {
    for (Expr value : values)
      if (value != values.front() || value->uses & (UsesData | UsesUndefined | UsesIteration))
        declineAt(value, "not-online-softmax",
                  "The rows don't all start from one maximum and sum.");
    return values.empty() ? terms.constant(otherwise) : values.front();
  };
  std::vector<Expr> sums;
  for (auto [row, parts] : state.sums) {
    std::erase_if(parts, [](Expr part) { return part->isConst(0); });
    if (parts.size() > 1)
      declineAt(parts.front(), "not-online-softmax", "A row's sum starts in several parts.");
    sums.push_back(parts.empty() ? terms.constant(0) : parts.front());
  }
  trace.initialMax = common(state.max, minusInfinity);
  trace.initialSum = common(sums, 0);
}

Trace Tracer::trace(const Path &path) {
  Trace trace{&path, path.condition(terms)};
  std::vector<Written> written = groupStores(path);
  auto isComputed = [](Expr value) { return value->uses & UsesDot; };
  if (written.empty())
    return trace;
  if (shapes.empty() || llvm::any_of(written.front().values, isComputed)) {
    Accumulators state = readEpilogue(written, trace);
    for (size_t loopsEnded = path.loops.size(); !state.isInitial();)
      if (state.outputs.elements.front()->is(Opcode::Carried) && loopsEnded)
        state = throughLoop(state, --loopsEnded, trace);
      else
        state = stepBack(std::move(state), trace.steps.emplace_back(Visited{nullptr, loopsEnded}));
    readInitial(state, trace);
    std::ranges::reverse(trace.steps);
    return trace;
  }
  for (Written &tile : written) {
    // What the skipped loop would have left is behind selects on the path's own conditions.
    if (!llvm::all_equal(tile.values))
      for (Expr &value : tile.values)
        for (Expr condition : path.conditions)
          value = assuming(terms, value, condition);
    auto shape = shapes.find(tile.pointer);
    if (shape == shapes.end())
      declineAt(tile.accesses.front().source, "unexplained-store",
                "Only a block that sees no keys makes this store.");
    Expr value = tile.values[mostCommon<Expr, ById>(tile.values)];
    for (auto [own, access] : llvm::zip(tile.values, tile.accesses))
      if (own != value)
        declineAt(access.source, "irregular-element", "This stores another value than the rest.");
    auto [width, bytes] = shape->second;
    trace.stores.push_back(
        {tile.pointer, place(algebra, tile.accesses, width, bytes, "an output"), value});
  }
  return trace;
}
