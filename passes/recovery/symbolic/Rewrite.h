// Substitution in terms, and searches through them.
#pragma once

#include "passes/recovery/symbolic/TermMemo.h"

#include <functional>

namespace resass::recovery {

/// Rebuilds terms bottom-up, remembering what it has done.
class Rewriter {
public:
  /// `rule` gives a term's replacement, which is final, or null to rewrite its arguments.
  Rewriter(Terms &terms, std::function<Expr(Expr)> rule, std::function<Expr(Expr)> finish = {})
      : terms(terms), rule(std::move(rule)), finish(std::move(finish)) {}

  /// Applies `finish` to each term outside matrix products, once its arguments are rewritten.
  static Rewriter bottomUp(Terms &terms, std::function<Expr(Expr)> finish) {
    return {terms, [](Expr term) { return term->is(Opcode::Dot) ? term : nullptr; },
            std::move(finish)};
  }

  Expr operator()(Expr term);

private:
  Terms &terms;
  std::function<Expr(Expr)> rule, finish;
  TermMemo done;
};

/// `term` with `to` in place of `from`, outside matrix products.
Expr replace(Terms &terms, Expr term, Expr from, Expr to);

/// `term`, given that `condition` holds.
Expr assuming(Terms &terms, Expr term, Expr condition, bool entersMaxima = false);

/// A select whose arms are each simplified by knowing that it is chosen. A predicated write leaves
/// the register's old value in one arm, and this keeps it out of what is computed under the same
/// condition.
Expr choose(Terms &terms, Expr condition, Expr a, Expr b);

/// Drops what predicated writes leave in a select's arms but can never be chosen.
Expr prune(Terms &terms, Expr term);

/// The values that a nest of selects on indices can give.
llvm::SmallVector<Expr> armsOf(Expr nest);

/// When such a nest gives a value that `accepts`.
Expr whenItGives(Terms &terms, Expr nest, llvm::function_ref<bool(Expr)> accepts);

enum class Visit : uint8_t { Descend, Skip, Stop };

/// Visits each distinct subterm once, parents first. Returns the one that said Stop, or null.
Expr walk(Expr root, llvm::function_ref<Visit(Expr)> visit);

/// The first subterm that is an `op`, or null.
Expr findFirst(Expr root, Opcode op);

/// The first `accepted` subterm with tensor data outside `skipped`, not looking into products.
Expr findOutside(Expr term, Expr skipped, llvm::function_ref<bool(Expr)> accepted);

} // namespace resass::recovery
