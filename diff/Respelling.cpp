// Two functions do the same if their instructions with effects are paired, stand in an order that
// makes no difference, and read equal terms. How the terms are computed is then only spelling.

#include "diff/Respelling.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

using namespace resass;
using namespace resass::diff;

std::optional<Pairing> diff::pairByMeaning(const Program &a, const Program &b,
                                           const Pairing &blocks, JoinTerms joins) {
  Numbering numbering(a, b, blocks, joins);
  Pairing pairs(a.size(), b.size());
  for (bool needsBlock : {true, false}) {
    for (bool needsMnemonic : {true, false}) {
      auto keyOf = [&](const Program &program, const Numbers &numbers, uint32_t i, uint32_t block) {
        return mixAll(numbers.signatures[i], numbers.isMove[i], needsBlock ? block : 0,
                      needsMnemonic ? program.code[i].mnemonic->index : 0);
      };
      std::multimap<Hash, uint32_t> waiting;
      for (uint32_t j = 0; j < b.size(); ++j)
        if (pairs.inA[j] == none)
          waiting.emplace(keyOf(b, numbering.b, j, b.blockOf[j]), j);
      for (uint32_t i = 0; i < a.size(); ++i) {
        Hash key = keyOf(a, numbering.a, i, blocks.inB[a.blockOf[i]]);
        if (auto first = waiting.lower_bound(key); pairs.inB[i] == none && first != waiting.end() &&
                                                   first->first == key &&
                                                   (needsBlock || !numbering.a.isAnchor[i]))
          pairs.add(i, waiting.extract(first).mapped());
      }
    }
  }
  int balance = 0;
  for (uint32_t i = 0; i < a.size(); ++i)
    if (numbering.a.isAnchor[i])
      balance += pairs.inB[i] == none ? -1 : 8;
  return balance > 0 ? std::optional(pairs) : std::nullopt;
}

/// Marks the instructions that flow into those marked, and goes on through those that `passes`.
static std::vector<bool> withProducers(const Program &program, std::vector<bool> marked,
                                       const auto &passes) {
  std::vector<bool> isSeen(program.values.all.size());
  std::vector<uint32_t> pending;
  auto follow = [&](uint32_t instruction) {
    for (Input input : program.values.inputsOf(instruction))
      pending.push_back(input.value);
  };
  for (uint32_t i = 0; i < program.size(); ++i)
    if (marked[i])
      follow(i);
  while (!pending.empty()) {
    uint32_t id = pending.back();
    pending.pop_back();
    if (id == none || isSeen[id])
      continue;
    isSeen[id] = true;
    const Value &value = program.values.all[id];
    for (Value::Incoming incoming : value.incoming)
      pending.push_back(incoming.value);
    if (value.kind == Value::Kind::Result && !marked[value.place] && passes(value.place)) {
      marked[value.place] = true;
      follow(value.place);
    }
  }
  return marked;
}

namespace {
/// What the terms say about each instruction of one side.
struct Findings {
  Findings(const Program &program, const Numbers &own, const Numbers &other,
           std::span<const uint32_t> partners, const std::vector<bool> &isCut)
      : fails(program.size()), isShared(program.size()) {
    auto differs = [&](uint32_t i) {
      return partners[i] == none || own.signatures[i] != other.signatures[partners[i]];
    };
    std::unordered_set<Term> offered(other.values.begin(), other.values.end());
    for (uint32_t i = 0; i < program.size(); ++i) {
      fails[i] = (own.isAnchor[i] || isCut[i]) && differs(i);
      Run run = program.values.results[i];
      isShared[i] =
          run.count && std::ranges::all_of(std::span(own.values).subspan(run.first, run.count),
                                           [&](Term term) { return offered.contains(term); });
    }
    isSuspect = withProducers(program, fails, differs);
    std::vector<bool> isLive = withProducers(program, own.isAnchor, [](uint32_t) { return true; });
    for (uint32_t i = 0; i < program.size(); ++i)
      isReal.push_back(fails[i] || (isSuspect[i] && (partners[i] != none || !isShared[i])) ||
                       (!isLive[i] && differs(i) && !isShared[i]));
  }

  /// It must read what its partner reads, and doesn't.
  std::vector<bool> fails;
  /// The other side has its results too.
  std::vector<bool> isShared;
  /// It fails, or flows into one that does and differs from its partner.
  std::vector<bool> isSuspect;
  /// What differs in it remains a change. So it does in unused code that computes something new.
  std::vector<bool> isReal;
};
} // namespace

static void excuse(Change &change) {
  constexpr uint16_t spelling = realDifferences & ~(Target | Order | Wait);
  if (!(change.differences & spelling))
    return;
  change.differences = (change.differences & ~spelling) | Respelled;
  if (!(change.differences & realDifferences))
    change.cosmeticPorts |= std::exchange(change.realPorts, 0);
}

bool diff::excuseRespellings(Comparison &comparison, JoinTerms joins) {
  const Program &a = comparison.a, &b = comparison.b;
  const Pairing &pairs = comparison.instructions;
  std::vector<bool> isCutA(a.size()), isCutB(b.size());
  for (bool isLast = false;; isLast = true) {
    Numbering numbering(a, b, comparison.blocks, joins, pairs, isCutA);
    if (!numbering.isSettled)
      return false;
    Findings left(a, numbering.a, numbering.b, pairs.inB, isCutA),
        right(b, numbering.b, numbering.a, pairs.inA, isCutB);
    bool fails = std::ranges::count(left.fails, true) || std::ranges::count(right.fails, true);
    if (fails && !isLast) {
      // A change alters every term behind it. Starting afresh at each pair that differs keeps it
      // from being blamed on their spelling.
      for (uint32_t i = 0; i < a.size(); ++i)
        if (uint32_t j = pairs.inB[i]; j != none && left.isSuspect[i] && !left.fails[i] &&
                                       !right.fails[j] && !(left.isShared[i] && right.isShared[j]))
          isCutA[i] = isCutB[j] = true;
      if (std::ranges::count(isCutA, true))
        continue;
    }
    for (uint32_t i = 0; i < a.size(); ++i)
      if (!left.isReal[i] && (pairs.inB[i] == none || !right.isReal[pairs.inB[i]]))
        excuse(comparison.changesA[i]);
    for (uint32_t j = 0; j < b.size(); ++j)
      if (pairs.inA[j] != none)
        comparison.changesB[j] = comparison.changesA[pairs.inA[j]];
      else if (!right.isReal[j])
        excuse(comparison.changesB[j]);
    return !fails || comparison.count().real();
  }
}
