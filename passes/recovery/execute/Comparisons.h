// Compilers compare indices in 64 bits, or without sign, wherever they can show that it makes no
// difference. This shows it again, so that bounds and masks are plain signed comparisons.
#pragma once

#include "passes/recovery/symbolic/Rewrite.h"
#include "passes/recovery/symbolic/Solver.h"

#include <map>

namespace resass::recovery {

/// Whether a condition looks at the lowest bit of a number.
bool testsParity(Expr condition);

class Comparisons {
public:
  /// The results equal their inputs whenever `given` holds.
  Comparisons(Algebra &algebra, Solver &solver, Expr given);
  Comparisons(const Comparisons &) = delete;

  Expr plain(Expr condition) {
    return condition->is(Opcode::Const) ? condition : rewrite(condition);
  }

  /// `term`, with a shift that takes the sign along if it shifts a size that has none.
  Expr withSignedShift(Expr term);

  /// `term` without the selects that are decided. This is slow.
  Expr decided(Expr term) { return decide(term); }

  bool proves(Expr assumed, Expr claim) {
    auto [answer, isNew] = answers.try_emplace({assumed, claim});
    if (isNew)
      answer->second = solver.proves(terms.both(given, assumed), claim);
    return answer->second;
  }
  /// The arm of `select`, if it takes turns from step to step and the path says which.
  Expr withKnownStep(Expr select);
  /// `address` as a number, if it picks one of a few stages and the path says which.
  Expr withKnownStage(Expr address);

private:
  bool isNonNegative(Expr word);
  Expr withSignedOperand(Expr comparison);
  Expr withoutOffsetTest(Expr condition);
  Expr decideUpperWords(Expr comparison);
  bool extends(Expr upper, Expr lower);
  Expr unsignedLess(Expr a, Expr b);
  Expr narrowEquality(Expr condition);
  Expr narrow(Expr equal, Expr lower, Expr upper);

  Algebra &algebra;
  Terms &terms;
  Solver &solver;
  Expr given;
  Rewriter rewrite, decide;
  /// The greatest constant with which a sum wasn't shown to be non-negative, and the least with
  /// which it was.
  struct Bracket {
    int64_t fails = INT64_MIN, holds = INT64_MAX;
  };
  std::map<Poly, Bracket> signs;
  std::map<Poly, int64_t> stages;
  llvm::DenseMap<std::pair<Expr, Expr>, bool> answers;
};

} // namespace resass::recovery
