// Decides conditions on sizes and indices, in linear integer arithmetic.
#pragma once

#include "passes/recovery/symbolic/Algebra.h"

#include <memory>

namespace resass::recovery {

/// What it can't express, such as a product of two sizes, is an unknown. So it may fail to prove
/// something true, and never proves something false. Its effort is bounded by steps, not by time.
class Solver {
public:
  explicit Solver(Algebra &algebra);
  ~Solver();

  /// Whether `claim` holds whenever `given` does.
  bool proves(Expr given, Expr claim);

  /// The constant that `condition` is whenever `given` holds, or null.
  Expr decide(Expr given, Expr condition);

  /// `term` without the minima and maxima whose outcome `given` decides.
  Expr simplify(Expr given, Expr term);

private:
  class Translator;
  Algebra &algebra;
  std::unique_ptr<Translator> translator;
};

} // namespace resass::recovery
