// A loop whose steps don't make one run of keys keeps them, as where blocks take the steps in turn,
// or where a parameter says how many keys share a scale. Its keys are then numbered by its steps,
// and each load begins at some function of that number.
#pragma once

#include "passes/recovery/prove/History.h"

namespace resass::recovery {

class FixedSteps {
public:
  /// `history` is that of the longest path, whose general iteration is the model.
  FixedSteps(Algebra &algebra, const History &history);

  /// The first step of that iteration. Its loads must be located before any others.
  const Visited &model() const { return *general; }

  /// The number of the first key of one of the steps of `history`.
  Poly firstKeyOf(const History &history, const Visited &step) const;

  struct Place {
    /// The bytes from one line along the keys to the next, and the step's first line.
    Poly unit, start;
  };
  /// Where a step's load lies in its tensor. Without a `unit`, the load is a vector, which may be
  /// one line of a table. Nothing if it is the same in all steps.
  std::optional<Place> locate(const Placement &load, std::optional<Poly> unit, bool isModel);

  /// The model's `start` as a function of Argument::Key.
  Expr generalize(const Poly &start) const;
  /// Whether such a function gives `start` for the step with this first key.
  bool gives(Expr function, const Poly &firstKey, const Poly &start) const;

private:
  Algebra &algebra;
  Terms &terms;
  const Visited *general = nullptr;
  /// The keys of a step, the steps of an iteration, and those before the first.
  int64_t keys, period, before;
  /// For each load of the model, where line 0 would be.
  std::vector<Place> tensors;
};

} // namespace resass::recovery
