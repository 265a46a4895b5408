// One spelling for element-wise code, so that terms can be compared by pointer although a compiler
// wrote their indices and conditions differently. Floating-point operations stay as they are.
#pragma once

#include "passes/recovery/symbolic/Algebra.h"
#include "passes/recovery/symbolic/Rewrite.h"

namespace resass::recovery {

class Normalizer {
public:
  explicit Normalizer(Algebra &algebra);
  Normalizer(const Normalizer &) = delete;

  /// A term with the same value.
  Expr operator()(Expr term) { return rewrite(term); }

private:
  Expr normalize(Expr term);
  Expr inequality(Expr comparison);
  Expr equality(Expr comparison);
  Expr decisions(Expr condition);
  Expr choices(Expr select);
  Expr quotient(Expr division);

  Algebra &algebra;
  Terms &terms;
  Rewriter rewrite;
  llvm::DenseMap<Expr, Expr> diagrams;
};

/// The comparisons that a condition is made of, in the order of their ids.
llvm::SmallVector<Expr> comparisonsOf(Expr condition);

} // namespace resass::recovery
