// Steps may score their keys differently, as a loop with a mask does from one without.
#pragma once

#include "passes/recovery/prove/Window.h"
#include "passes/recovery/prove/scores/Scores.h"

namespace resass::recovery {

class ScoreChooser : public WindowFinder {
public:
  /// A key that doesn't count has the score `hidden`.
  ScoreChooser(const Frame &frame, uint32_t hidden) : WindowFinder(frame), hidden(hidden) {}

  struct Choice {
    Interval window;
    std::vector<Interval> parts;
    /// The one score function that is right for every step.
    Expr score;
  };
  Choice choose(llvm::ArrayRef<Coverage> coverages);

protected:
  Expr findScore(llvm::ArrayRef<Coverage> coverages);

  uint32_t hidden;

private:
  Choice findInParts(llvm::ArrayRef<Coverage> coverages);
  Expr cycleOfScores(const Coverage &coverage);
  bool isSameOnEachKey(const Segment &segment, Expr function);
  bool isSameWhen(Expr given, Expr a, Expr b);
  Expr decide(Expr given, Expr function);
};

} // namespace resass::recovery
