// Loops make the terms of values circular. So a value that a loop carries is first taken to stay as
// it entered, and then to equal all others that entered alike, until a round refutes nothing.
#pragma once

#include "diff/Polynomials.h"

#include <map>

namespace resass::diff {

/// One function's part in that.
class Rounds {
public:
  virtual ~Rounds() = default;

  /// Returns whether the terms of both came to rest. Only then are equal terms equal values.
  static bool settle(Rounds &a, Rounds &b, unsigned mostRounds = 64);

  /// For each value.
  std::vector<Term> values;

protected:
  /// What comes to a merge along one edge.
  struct Arrival {
    /// A name that the other function's edge has too.
    Hash edge;
    Term term;
  };
  using Arrivals = std::vector<Arrival>;

  /// Gives each value its term, and those that merge others through `merge`.
  virtual void runRound() = 0;
  /// An edge is late if a round passes its start after its end.
  virtual Arrivals arrivals(uint32_t value, bool areLate) = 0;

  /// With `numbers`, a constant that all early edges add stays outside of the unknown. A pointer
  /// that walks through a table thus keeps showing where it started.
  Term merge(uint32_t value, Hash place, size_t edges, Polynomials *numbers = nullptr);
  /// Makes `merge` give a counter its first value plus a multiple of its loop's turns.
  void count(uint32_t value, Polynomials &numbers) {
    counters[value] = {&numbers, numbers.constant(0)};
  }
  bool isApart(uint32_t value) const { return classes[value]; }
  /// Makes a value that merges others an unknown of its own even if they are all the same.
  void keepApart(uint32_t value) { classes[value] += !classes[value]; }
  void resize(size_t count) { values.resize(count), classes.resize(count); }

private:
  /// A value with late edges. Its term is `unknown` plus `offset`.
  struct Carried {
    uint32_t value;
    Term unknown;
    uint64_t offset;
    Polynomials *numbers;
  };

  struct Counter {
    Polynomials *numbers;
    /// What it gains in a turn, as the last round found it.
    Term step;
  };

  /// Returns whether they are those that the round took them for.
  bool findSteps();
  static Hash hashOf(const Arrivals &all, uint64_t offset, Polynomials *numbers);
  static bool allBring(const Arrivals &all, Term term);

  /// For each value with late edges, what has told it from others. Zero while it stays as it
  /// entered.
  std::vector<Hash> classes;
  std::vector<Carried> carried;
  std::map<uint32_t, Counter> counters;
};

} // namespace resass::diff
