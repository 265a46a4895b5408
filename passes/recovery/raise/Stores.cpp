#include "passes/recovery/raise/Stores.h"

#include "passes/recovery/raise/Lookups.h"
#include "passes/recovery/raise/RowGroups.h"
#include "passes/recovery/symbolic/Conjunction.h"
#include "support/Error.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/SmallVectorExtras.h"

using namespace resass;
using namespace resass::recovery;
using llvm::ArrayRef;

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

/// ptxas compares a sum with zero as `a` with `-b`, which is the same for finite parts.
static Rewriter comparingSums(Terms &terms) {
  return {terms, [&terms](Expr part) -> Expr {
            if (!(part->uses & UsesDot) || part->is(Opcode::Dot) || part->is(Opcode::FMax))
              return part;
            if (!part->is(Opcode::FCmp) || !part->arg(1)->is(Opcode::FNeg) ||
                part->value & flushBit)
              return nullptr;
            terms.origin = part->origin;
            Expr sum = terms.binary(Opcode::FAdd, part->arg(0), part->arg(1)->arg(0));
            return terms.make(Opcode::FCmp, 1, {sum, terms.constant(0)}, part->value);
          }};
}

namespace {

/// The elements stored through one pointer.
struct Written {
  Expr pointer;
  std::optional<Element> addition;
  std::vector<Access> accesses;
  std::vector<Expr> values;
};

class StoreTracer {
public:
  StoreTracer(Algebra &algebra, const Execution &execution, Factors kind, bool isShallow)
      : algebra(algebra), terms(algebra.terms), execution(execution), kind(kind),
        isShallow(isShallow) {}

  /// A path that stores no product is traced after another, whose tiles it must have.
  Trace trace(const Path &path, bool computes) {
    Trace trace{&path, path.condition(terms)};
    std::vector<Written> written = groupStores(path, path.stores, path.loops.size());
    if (computes && shapes.empty())
      findShapes(written);
    Rewriter compareSums = comparingSums(terms);
    for (Written &tile : written) {
      auto shape = shapes.find(tile.pointer);
      if (shape == shapes.end())
        declineAt(tile.accesses.front().source, "unexplained-store",
                  "Only some blocks make this store.");
      StoredTile &stored =
          trace.stores.emplace_back(tileOf(tile, shape->second.first, shape->second.second));
      if (stored.placement.rows != rows)
        declineAt(tile.accesses.front().source, "unexplained-store",
                  "An output has more or fewer rows than the block computes.");
      // What a skipped loop would have left is behind selects on the path's own conditions.
      for (Expr &value : stored.values.elements) {
        for (Expr condition : computes ? ArrayRef<Expr>() : ArrayRef(path.conditions))
          value = assuming(terms, value, condition);
        value = compareSums(value);
      }
    }
    for (const Stretch &stretch : path.stretches)
      for (const Written &tile : groupStores(path, stretch.stores, 0)) {
        StoredStep &step = trace.steps.emplace_back(
            tileOf(tile, findWidth(tile), tile.values.front()->width / 8), &stretch);
        if (step.addition == Element::F32)
          step.shuffle = unshuffle(algebra, step.values);
      }
    return trace;
  }

  Placement arrangeLargest(const Path &path) {
    Written main = std::move(groupStores(path, path.stores, path.loops.size()).front());
    return placeStores(main.accesses, findWidth(main), main.values.front()->width / 8,
                       /*findsBounds=*/false);
  }

private:
  StoredTile tileOf(const Written &tile, unsigned width, unsigned bytes) {
    for (auto [value, access] : llvm::zip(tile.values, tile.accesses))
      if (value->width != 8 * bytes)
        declineAt(access.source, "unexplained-store", "This stores an element of another size.");
    StoredTile stored{tile.pointer, placeStores(tile.accesses, width, bytes, /*findsBounds=*/true),
                      Matrix{std::vector<Expr>(tile.values.size()), width}, tile.addition};
    for (auto [value, position] : llvm::zip(tile.values, stored.placement.positions))
      stored.values.elements[position] = value;
    return stored;
  }

  Placement placeStores(ArrayRef<Access> accesses, unsigned width, unsigned bytes,
                        bool findsBounds) {
    auto placeAs = [&](ArrayRef<Access> all, unsigned columns, unsigned size, const char *what) {
      return findsBounds ? place(algebra, all, columns, size, what)
                         : arrange(algebra, all, columns, size, what);
    };
    auto placeTable = [&](ArrayRef<Expr> words) {
      const char *what = "a table of rows";
      auto reads = llvm::map_to_vector(words, [&](Expr word) { return readOf(terms, word, what); });
      return placeAs(reads, 1, words.front()->width / 8, what);
    };
    auto placeRows = [&](ArrayRef<Access> all) { return placeAs(all, width, bytes, "an output"); };
    auto placeAny = [&](ArrayRef<Access> all) {
      return placeThroughTables(algebra, all, placeTable, placeRows);
    };
    if (kind != Factors::Softmax)
      return placeAny(accesses);
    return placeInGroups(algebra, accesses, width, /*areOrdered=*/false,
                         execution.whileStoring(terms), placeAny);
  }

  void addElements(Written &group, Access access, Expr value) {
    auto shape = shapes.find(group.pointer);
    if (shape == shapes.end() ? !value->is(Opcode::Pack)
                              : value->width <= 8 * shape->second.second) {
      group.accesses.push_back(access);
      return group.values.push_back(value);
    }
    for (unsigned half : {0, 1}) {
      addElements(group, access, terms.half(value, half));
      access.offset += value->width / 16;
    }
  }

  /// An element may be stored in a vector if all of that is within bounds, and else alone.
  void joinAlternatives(Written &group) {
    std::map<std::pair<Poly, uint32_t>, size_t> numbers;
    Written joined{group.pointer, group.addition};
    for (auto [access, value] : llvm::zip(group.accesses, group.values)) {
      auto [same, isNew] =
          numbers.try_emplace({access.place(algebra), value->id}, joined.values.size());
      Expr *known = isNew ? nullptr : &joined.accesses[same->second].enabled;
      if (Expr either = known ? joinAdjacent(algebra, *known, access.enabled) : nullptr) {
        *known = either;
        continue;
      }
      joined.accesses.push_back(access);
      joined.values.push_back(value);
    }
    group = std::move(joined);
  }

  /// Their places are as they are once so many of the path's loops have ended.
  std::vector<Written> groupStores(const Path &path, ArrayRef<GlobalStore> stores, size_t loops) {
    std::vector<Written> groups;
    llvm::DenseSet<std::tuple<Expr, uint32_t, Expr, Expr>> seen;
    for (const GlobalStore &store : stores) {
      // A term of its own, so that a decline can name the store.
      terms.origin = store.origin;
      Expr source = terms.make(Opcode::List, 0, terms.constant(store.origin), 1);
      Expr address = path.settle(terms, store.address, loops);
      Expr value = storedValue(terms, store), pointer = pointerOf(algebra.address(address));
      if (isShallow)
        value = assuming(terms, value, store.enabled, /*entersMaxima=*/true);
      if (!pointer)
        declineAt(source, "unexplained-store", "This store is not through a pointer parameter.");
      // Several threads may store the same thing.
      Expr plain = algebra.toTerm(algebra.address(address), 64);
      if (!seen.insert({plain, store.offset, value, store.enabled}).second && !store.addition)
        continue;
      auto group = llvm::find_if(groups, [&](const Written &w) { return w.pointer == pointer; });
      if (group == groups.end())
        group = groups.insert(group, {pointer, store.addition});
      if (group->addition != store.addition)
        declineAt(source, "unexplained-store", "Only some elements of an output are added to.");
      addElements(*group, {address, store.offset, path.settle(terms, store.enabled, loops), source},
                  value);
    }
    for (Written &group : groups)
      joinAlternatives(group);
    llvm::stable_sort(groups, [](const Written &a, const Written &b) {
      return a.values.size() > b.values.size();
    });
    return groups;
  }

  /// The largest tile has the shape of a product. Its rows in memory share one of the factors.
  unsigned findWidth(const Written &main) {
    std::vector<Expr> products;
    for (auto [value, access] : llvm::zip(main.values, main.accesses))
      if (!products.emplace_back(nearestProduct(value))) {
        Expr unwritten = findFirst(value, Opcode::Undefined);
        declineAt(unwritten ? unwritten : access.source, "not-attention",
                  "What this stores is not the result of a matrix product.");
      }
    Poly second = main.accesses.front().place(algebra) + main.values.front()->width / 8;
    size_t next = llvm::find_if(main.accesses,
                                [&](const Access &one) { return one.place(algebra) == second; }) -
                  main.accesses.begin();
    unsigned side = next < products.size() && products[0]->arg(1) == products[next]->arg(1);
    llvm::DenseMap<Expr, unsigned> uses;
    for (Expr product : products)
      ++uses[product->arg(side)];
    auto counts = llvm::map_to_vector(products, [&](Expr one) { return uses[one->arg(side)]; });
    return counts[mostCommon<unsigned>(counts)];
  }

  void findShapes(ArrayRef<Written> written) {
    unsigned width = findWidth(written.front());
    rows = written.front().values.size() / width;
    for (const Written &tile : written)
      shapes.try_emplace(tile.pointer, tile.values.size() > rows * (width + 1) / 2 ? width : 1,
                         tile.values.front()->width / 8);
  }

  Algebra &algebra;
  Terms &terms;
  const Execution &execution;
  Factors kind;
  bool isShallow;
  unsigned rows = 0;
  /// By pointer, the width and element size of its tile.
  std::map<Expr, std::pair<unsigned, unsigned>, ById> shapes;
};

} // namespace

Demand Trace::demandOf(const StoredTile &tile) const {
  const Placement &main = stores.front().placement;
  return {{&main.rowSide, tile.placement.width > 1 ? &main.columnSide : nullptr}, true, "an input"};
}

const GlobalStore *recovery::separateResults(Algebra &algebra, Execution &execution) {
  auto pointerIn = [&](const GlobalStore &store) {
    return pointerOf(algebra.address(store.address));
  };
  llvm::DenseSet<Expr> ofLoops;
  for (const Path &path : execution.paths)
    for (const Stretch &stretch : path.stretches)
      if (stretch.isRepeated)
        ofLoops.insert_range(llvm::map_range(stretch.stores, pointerIn));
  auto isResult = [&](const GlobalStore &store) {
    return ofLoops.empty() || !ofLoops.contains(pointerIn(store));
  };
  const GlobalStore *other = nullptr;
  for (Path &path : execution.paths) {
    for (Stretch &stretch : path.stretches) {
      llvm::copy_if(stretch.stores, std::back_inserter(path.stores), isResult);
      std::erase_if(stretch.stores, isResult);
    }
    std::erase_if(path.stretches, [](const Stretch &stretch) { return stretch.stores.empty(); });
    other = other || path.stretches.empty() ? other : &path.stretches.back().stores.back();
  }
  return other;
}

Placement recovery::arrangeOutput(Algebra &algebra, const Execution &execution, Factors kind) {
  for (const Path &path : execution.paths)
    if (path.computes())
      return StoreTracer(algebra, execution, kind, /*isShallow=*/false).arrangeLargest(path);
  auto storing = llvm::find_if(execution.paths, [](const Path &p) { return !p.stores.empty(); });
  throw Decline("not-attention", "The kernel stores no result of a matrix product.",
                storing == execution.paths.end() ? execution.paths.front().lastBranch
                                                 : storing->stores.front().origin);
}

std::vector<Trace> recovery::traceStores(Algebra &algebra, const Execution &execution,
                                         Factors kind) {
  // If the terms above the last products are few, each is simplified by knowing that it is stored.
  StoreTracer tracer(algebra, execution, kind, /*isShallow=*/kind <= Factors::Updated);
  std::vector<Trace> traces;
  for (bool wanted : {true, false})
    for (const Path &path : execution.paths)
      if (path.computes() == wanted)
        traces.push_back(tracer.trace(path, wanted));
  return traces;
}
