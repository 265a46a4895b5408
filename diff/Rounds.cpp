#include "diff/Rounds.h"

#include <algorithm>
#include <utility>

using namespace resass::diff;

Hash Rounds::hashOf(const Arrivals &all, uint64_t offset, Polynomials *numbers) {
  Hash hash = 0;
  for (auto [edge, term] : all)
    hash += mix(edge, offset ? numbers->add(term, numbers->constant(-offset)) : term);
  return hash;
}

bool Rounds::allBring(const Arrivals &all, Term term) {
  return std::ranges::count(all, term, &Arrival::term) == std::ssize(all);
}

Term Rounds::merge(uint32_t value, Hash place, size_t edges, Polynomials *numbers) {
  Arrivals early = arrivals(value, false);
  if (auto counter = counters.find(value); counter != counters.end() && !early.empty()) {
    auto [own, step] = counter->second;
    Term first = allBring(early, early[0].term) ? early[0].term
                                                : mixAll(place, "first", hashOf(early, 0, own));
    return own->add(first, own->multiply(step, mix(place, "turns")));
  }
  bool isCarried = early.size() < edges;
  Carried own{value, early.empty() ? 0 : early[0].term, 0, numbers};
  if (early.empty() || isApart(value) || !allBring(early, own.unknown)) {
    if (isCarried)
      keepApart(value);
    for (size_t n = 0; numbers && n < early.size(); ++n)
      own.offset = std::min(n ? own.offset : UINT64_MAX, numbers->offsetOf(early[n].term));
    own.unknown = mixAll(place, "merge", hashOf(early, own.offset, numbers), classes[value]);
  }
  if (isCarried)
    carried.push_back(own);
  return own.offset ? numbers->add(own.unknown, numbers->constant(own.offset)) : own.unknown;
}

bool Rounds::findSteps() {
  bool holds = true;
  for (auto &[value, counter] : counters) {
    Polynomials &numbers = *counter.numbers;
    Term step = numbers.add(arrivals(value, true).at(0).term, numbers.negate(values[value]));
    holds &= std::exchange(counter.step, step) == step;
  }
  return holds;
}

bool Rounds::settle(Rounds &a, Rounds &b, unsigned mostRounds) {
  struct Member {
    Hash *ownClass;
    Hash late;
  };
  for (unsigned round = 0; round < mostRounds; ++round) {
    bool holds = true;
    std::unordered_map<Term, std::vector<Member>> groups;
    for (Rounds *side : {&a, &b}) {
      side->carried.clear();
      side->runRound();
      holds &= side->findSteps();
      for (auto [value, unknown, offset, numbers] : side->carried) {
        Arrivals late = side->arrivals(value, true);
        if (side->classes[value]) {
          groups[unknown].push_back({&side->classes[value], hashOf(late, offset, numbers)});
        } else if (!allBring(late, unknown)) {
          side->keepApart(value);
          holds = false;
        }
      }
    }
    // Values that were told apart never meet again, so that waits until both sides know which
    // values change at all. One side may learn it a round later.
    if (!holds) {
      for (Rounds *side : {&a, &b})
        for (Hash &each : side->classes)
          each = each != 0;
      continue;
    }
    for (const auto &[term, members] : groups) {
      if (std::ranges::count(members, members[0].late, &Member::late) == std::ssize(members))
        continue;
      holds = false;
      for (Member member : members)
        *member.ownClass = mix(*member.ownClass, member.late);
    }
    if (holds)
      return true;
  }
  return false;
}
