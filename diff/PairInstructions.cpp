// Pairs instructions from the surest evidence to the weakest. Each new pair spreads along the
// dataflow: the producers of its inputs belong together, and so do the users of its results.

#include "diff/Matching.h"

#include <algorithm>

using namespace resass;
using namespace resass::diff;

namespace {

struct Use {
  uint32_t instruction, position;
};

std::vector<std::vector<Use>> usesOfValues(const Program &program) {
  std::vector<std::vector<Use>> uses(program.values.all.size());
  for (uint32_t i = 0; i < program.size(); ++i) {
    uint32_t position = 0;
    for (Input input : program.values.inputsOf(i))
      if (++position, input.value != none)
        uses[input.value].push_back({i, position});
  }
  return uses;
}

class InstructionMatcher {
public:
  InstructionMatcher(const Side &a, const Side &b, const Pairing &blocks)
      : a(a), b(b), blocks(blocks), usesA(usesOfValues(a.program)), usesB(usesOfValues(b.program)),
        result(a.program.size(), b.program.size()), joins(usesA.size(), usesB.size()) {}

  Pairing run(const Pairing &given) {
    using enum Scope;
    for (uint32_t i = 0; i < given.inB.size(); ++i)
      if (given.inB[i] != none)
        pair(i, given.inB[i]);
    for (Print print : {&Fingerprints::exact, &Fingerprints::forward, &Fingerprints::backward,
                        &Fingerprints::near})
      pairUnique(print, PairedBlocks);
    spread();
    pairClosest(&Fingerprints::exact);
    pairUnique(&Fingerprints::exact, Anywhere);
    pairUnique(&Fingerprints::forward, Anywhere);
    spread();
    pairClosest(&Fingerprints::forward);
    pairClosest(&Fingerprints::backward);
    spreadAgain(&Fingerprints::shape, Anywhere);
    spreadAgain(&Fingerprints::mnemonic, PairedBlocks);
    pairClosest(&Fingerprints::shape);
    pairClosest(&Fingerprints::mnemonic);
    spreadAgain(nullptr, PairedBlocks);
    return std::move(result);
  }

private:
  /// Null takes any two instructions for alike.
  using Print = std::vector<Hash> Fingerprints::*;
  enum class Scope : uint8_t { PairedBlocks, Anywhere };

  /// Equal for instructions that may be paired. `salt` tells further cases apart.
  Keyed keyOf(bool isB, uint32_t index, Print print, Scope scope, uint32_t salt = 0) const {
    const Side &side = isB ? b : a;
    uint32_t block = side.program.blockOf[index];
    Hash hash = print ? (side.prints.*print)[index]
                      : Hash{side.program.code[index].mnemonic->flow == isa::Flow::Next};
    if (scope == Scope::PairedBlocks)
      hash = mix(hash, isB ? block : blocks.inB[block]);
    return {mix(hash, salt), isB, index};
  }

  std::vector<Keyed> keysOfUnpaired(Print print, Scope scope) const {
    std::vector<Keyed> keys;
    for (uint32_t i = 0; i < a.program.size(); ++i)
      if (result.inB[i] == none)
        keys.push_back(keyOf(false, i, print, scope));
    for (uint32_t j = 0; j < b.program.size(); ++j)
      if (result.inA[j] == none)
        keys.push_back(keyOf(true, j, print, scope));
    return keys;
  }

  void pair(uint32_t i, uint32_t j) {
    if (!result.areFree(i, j))
      return;
    result.add(i, j);
    pending.push_back(i);
  }

  void pairUnique(Print print, Scope scope) {
    std::vector<Keyed> keys = keysOfUnpaired(print, scope);
    for (auto [i, j] : uniquePairs(keys))
      pair(i, j);
  }

  /// Inputs known to be the same, less those known to differ.
  int agreement(uint32_t i, uint32_t j) const {
    int score = 0;
    auto weigh = [&](const Pairing &pairing, uint32_t x, uint32_t y, bool fits) {
      score += pairing.inB[x] == y && fits ? 1 : pairing.areFree(x, y) && fits ? 0 : -1;
    };
    zipInputs(a.program.values.inputsOf(i), b.program.values.inputsOf(j),
              [&](uint8_t, uint32_t x, uint32_t y) {
                const Value &left = a.program.values.all[x], &right = b.program.values.all[y];
                if (left.kind != right.kind)
                  --score;
                else if (left.kind == Value::Kind::Result)
                  weigh(result, left.place, right.place, left.ordinal == right.ordinal);
                else
                  weigh(joins, x, y, true);
              });
    return score;
  }

  /// For each instruction of A, where its partner would be if it followed the last pair.
  std::vector<uint32_t> expectedPlaces() const {
    std::vector<uint32_t> places = result.inB;
    for (uint32_t i = 0; i < places.size(); ++i)
      if (places[i] == none)
        places[i] = i ? places[i - 1] + 1 : 0;
    return places;
  }

  /// In program order, gives each instruction the best of the next few with its key. Where one
  /// side has more of them, their places decide which are left over.
  void pairClosest(Print print) {
    constexpr size_t window = 64;
    /// Last first.
    struct Waiting {
      std::vector<uint32_t> inA, inB;
    };
    std::map<uint64_t, Waiting> waiting;
    std::vector<Keyed> keys = keysOfUnpaired(print, Scope::PairedBlocks);
    for (auto item = keys.rbegin(); item != keys.rend(); ++item)
      (item->isB ? waiting[item->key].inB : waiting[item->key].inA).push_back(item->index);
    std::vector<uint32_t> expected = expectedPlaces();
    auto distance = [&](uint32_t i, uint32_t j) { return std::abs(int64_t{expected[i]} - j); };

    for (auto [key, isB, i] : keys) {
      if (isB)
        break;
      auto &[rivals, candidates] = waiting[key];
      rivals.pop_back();
      while (!candidates.empty() && result.inA[candidates.back()] != none)
        candidates.pop_back();
      if (result.inB[i] != none || candidates.empty())
        continue;
      bool hasChoice = candidates.size() > rivals.size() + 1;
      auto merit = [&](uint32_t from, uint32_t j, bool byPlace) {
        return std::pair(result.areFree(from, j) ? agreement(from, j) : INT32_MIN,
                         byPlace ? -distance(from, j) : 0);
      };
      uint32_t best = candidates.back();
      auto bestMerit = merit(i, best, hasChoice);
      for (size_t n = 2; n <= std::min(window, candidates.size()); ++n) {
        uint32_t j = candidates[candidates.size() - n];
        if (auto own = merit(i, j, hasChoice); own > bestMerit) {
          bestMerit = own;
          best = j;
        }
      }
      if (rivals.size() >= candidates.size() &&
          merit(rivals.back(), best, true) > merit(i, best, true))
        continue;
      pair(i, best);
      spread();
    }
  }

  /// Goes over all pairs once more, now accepting neighbours that are only alike in `print`.
  void spreadAgain(Print print, Scope scope) {
    if (std::ranges::count(result.inB, none) == 0 || std::ranges::count(result.inA, none) == 0)
      return;
    joins = Pairing(usesA.size(), usesB.size());
    for (uint32_t i = 0; i < a.program.size(); ++i)
      if (result.inB[i] != none)
        pending.push_back(i);
    spread(print, scope);
  }

  void spread(Print print = &Fingerprints::shape, Scope scope = Scope::PairedBlocks) {
    const Values &left = a.program.values, &right = b.program.values;
    // Pairing appends to `pending`.
    for (size_t done = 0; done < pending.size();) {
      uint32_t i = pending[done++], j = result.inB[i];
      zipInputs(left.inputsOf(i), right.inputsOf(j),
                [&](uint8_t, uint32_t x, uint32_t y) { pairProducers(x, y, print, scope); });
      Run from = left.results[i], to = right.results[j];
      for (uint32_t n = 0; n < std::min(from.count, to.count); ++n)
        if (left.all[from.first + n].kind == Value::Kind::Result)
          pairUsers(from.first + n, to.first + n, print, scope);
    }
    pending.clear();
  }

  void pairProducers(uint32_t first, uint32_t second, Print print, Scope scope) {
    for (stack.assign({{first, second}}); !stack.empty();) {
      auto [x, y] = stack.back();
      stack.pop_back();
      const Value &left = a.program.values.all[x], &right = b.program.values.all[y];
      if (left.kind != right.kind)
        continue;
      if (left.kind == Value::Kind::Result) {
        if (left.ordinal == right.ordinal && keyOf(false, left.place, print, scope).key ==
                                                 keyOf(true, right.place, print, scope).key)
          pair(left.place, right.place);
      } else if (joins.areFree(x, y)) {
        joins.add(x, y);
        pairUsers(x, y, print, scope);
        for (size_t n = 0;
             n < left.incoming.size() && left.incoming.size() == right.incoming.size(); ++n)
          stack.emplace_back(left.incoming[n].value, right.incoming[n].value);
      }
    }
  }

  void pairUsers(uint32_t x, uint32_t y, Print loosest, Scope scope) {
    for (Print print : {&Fingerprints::exact, &Fingerprints::shape, loosest}) {
      users.clear();
      for (Use use : usesA[x])
        if (result.inB[use.instruction] == none)
          users.push_back(keyOf(false, use.instruction, print, scope, print ? use.position : 0));
      if (users.empty())
        return;
      for (Use use : usesB[y])
        if (result.inA[use.instruction] == none)
          users.push_back(keyOf(true, use.instruction, print, scope, print ? use.position : 0));
      for (auto [i, j] : uniquePairs(users))
        pair(i, j);
    }
  }

  const Side &a, &b;
  const Pairing &blocks;
  std::vector<std::vector<Use>> usesA, usesB;
  /// Instructions, and the values that no instruction defines.
  Pairing result, joins;
  /// Instructions of A whose pair has not spread yet.
  std::vector<uint32_t> pending;
  std::vector<std::pair<uint32_t, uint32_t>> stack;
  std::vector<Keyed> users;
};

} // namespace

Pairing diff::pairInstructions(const Side &a, const Side &b, const Pairing &blocks,
                               const Pairing &given) {
  return InstructionMatcher(a, b, blocks).run(given);
}
