// The steps of an online softmax behind each path's results, and the state that they start from.
#pragma once

#include "passes/recovery/prove/History.h"
#include "passes/recovery/prove/Prove.h"
#include "passes/recovery/prove/softmax/Softmax.h"

namespace resass::recovery {

class Recurrence {
public:
  /// Puts the trace with most steps first.
  explicit Recurrence(Raised &raised);

  llvm::ArrayRef<Visited> visitsOf(const Trace &trace) const;
  const Step &stepOf(const Visited &visited) const { return steps.at(visited.product); }

  /// What stands for the initial maximum if each row reads its own, as a sink.
  Expr firstMaximum() const { return terms.input(0, 32); }
  const Tile &firstMaximaOn(const Trace &trace) const;
  /// What an output's map calls one of the last step's results.
  static Argument nameOf(const Tile &result);

  /// An output's function of the original's last state, as one of a plain online softmax's.
  Expr ofPlainState(Expr function, const RealPoly &scale) const;

  /// Its start is set.
  Softmax softmax;
  /// The same maximum, but no lower than the finite score of keys without weight.
  Expr floor = nullptr;

private:
  Handover resultsOf(const Trace &trace);
  Handover stepBack(const Handover &after, bool isLast);
  Step &stepEndingIn(const Tile &output);
  void readStart(const History &history);
  void findFloor();
  void refuseRoundTrips(Expr function, const RealPoly &scale) const;
  void requireAnyMaximum(Expr function, const RealPoly &scale) const;

  Raised &raised;
  Terms &terms;
  std::map<const Path *, History> histories;
  std::map<const Tile *, Step> steps;
  /// Whether the accumulators are kept divided by the sum.
  std::optional<bool> isDivided;
  /// The finite maxima with which a row that has seen nothing goes on. Later scores may not reach
  /// them.
  std::set<Expr, ById> standIns;
  /// Whether a maximum takes the last log-sum-exp, and so exceeds the scores.
  bool takesLogSum = false;
};

} // namespace resass::recovery
