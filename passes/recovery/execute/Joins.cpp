#include "passes/recovery/execute/Joins.h"

#include "passes/recovery/symbolic/Flags.h"
#include "llvm/ADT/STLExtras.h"

using namespace resass::recovery;

/// For words of saved predicates, one with the bits on which they agree. Otherwise null.
static Expr sharedFlags(Terms &terms, llvm::ArrayRef<Expr> words) {
  if (words.front()->width != 32 ||
      llvm::none_of(words, [](Expr word) { return word->is(Opcode::Or) || word->is(Opcode::And); }))
    return nullptr;
  llvm::SmallVector<Expr, 32> bits;
  bool holdsCondition = false;
  for (unsigned i = 0; i < 32; ++i) {
    Expr bit = flagOf(terms, words.front(), i);
    bool agree = bit && !(bit->uses & UsesIteration) &&
                 llvm::all_of(words, [&](Expr word) { return flagOf(terms, word, i) == bit; });
    holdsCondition |= agree && !bit->is(Opcode::Const);
    bits.push_back(agree ? bit : terms.undefined(Undefined::Register, 1));
  }
  return holdsCondition ? wordOfFlags(terms, bits) : nullptr;
}

bool Join::defers(State &state) {
  if (isJoined || !state.stretches.empty() || (isWaiting() && arrivals[0].block != state.block))
    return false;
  arrivals.push_back(std::move(state));
  return true;
}

State Join::join(Terms &terms, std::vector<CarriedValue> &carried, Places forEachPlace) {
  isJoined = true;
  size_t stack = 0, shared = 0;
  for (const State &arrival : arrivals) {
    stack = std::max(stack, arrival.stack.size());
    shared = std::max(shared, arrival.shared.words.size());
  }
  std::vector<std::vector<Expr>> contents;
  for (State &arrival : arrivals) {
    arrival.stack.resize(stack);
    arrival.shared.words.resize(shared);
    contents.emplace_back();
    forEachPlace(arrival, [&](Expr &place) { contents.back().push_back(place); });
  }

  State all = arrivals.front();
  all.loops.clear();
  auto isKept = [](Expr term, Expr other) {
    return !term || (term == other && !(term->uses & UsesIteration));
  };
  for (const State &arrival : arrivals) {
    std::erase_if(all.conditions, [&](Expr condition) {
      return condition->uses & UsesIteration || !llvm::is_contained(arrival.conditions, condition);
    });
    all.required.insert(arrival.required.begin(), arrival.required.end());
    all.shared.unsettleLike(arrival.shared);
    for (auto [own, other] : llvm::zip(all.values, arrival.values))
      own = isKept(own, other) ? own : terms.undefined(Undefined::Register, own->width);
  }

  llvm::DenseMap<Expr, Expr> symbols;
  size_t number = 0, inputs = contents.front().size() - shared;
  forEachPlace(all, [&](Expr &place) {
    std::vector<Expr> each;
    for (const std::vector<Expr> &own : contents)
      each.push_back(own[number]);
    bool isInput = number++ < inputs;
    if (llvm::all_of(each, [&](Expr other) { return isKept(each.front(), other); })) {
      place = each.front();
    } else if (!isInput || llvm::is_contained(each, nullptr)) {
      place = nullptr;
    } else if (Expr flags = sharedFlags(terms, each)) {
      place = flags;
    } else {
      Expr entries = terms.make(Opcode::List, 0, each);
      auto [symbol, isNew] = symbols.try_emplace(entries);
      if (isNew) {
        terms.origin = each.front()->origin;
        symbol->second = terms.leaf(Opcode::Carried, carried.size(), each.front()->width);
        carried.push_back({nullptr, entries, nullptr});
      }
      place = symbol->second;
    }
  });
  for (State &arrival : arrivals)
    arrival = {.conditions = std::move(arrival.conditions), .loops = std::move(arrival.loops)};
  return all;
}

void Join::complete(std::vector<Path> &paths, size_t first) const {
  std::vector<Path> whole;
  for (auto [number, arrival] : llvm::enumerate(arrivals))
    for (const Path &rest : llvm::drop_begin(paths, first)) {
      Path &path = whole.emplace_back(rest);
      path.arrival = number;
      path.conditions = arrival.conditions;
      llvm::copy_if(rest.conditions, std::back_inserter(path.conditions),
                    [&](Expr own) { return !llvm::is_contained(arrival.conditions, own); });
      path.loops.insert(path.loops.begin(), arrival.loops.begin(), arrival.loops.end());
      for (Stretch &stretch : path.stretches)
        stretch.loopsEnded += arrival.loops.size();
    }
  paths.resize(first);
  llvm::append_range(paths, whole);
}
