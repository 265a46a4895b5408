// A sidecar's expressions, written with C++ operators.
#pragma once

#include "runtime/sidecar/Expr.h"

namespace resass::lowering {

/// Operations that a zero or a truth value decides are left out, since each costs a launch time.
/// Comparisons, `min` and `max` are signed, and `%` is unsigned.
class Formula {
public:
  Formula(sidecar::ExprPool &pool, sidecar::Expr expr) : pool(&pool), expr(expr) {}
  operator sidecar::Expr() const { return expr; }

  Formula operator+(Formula other) const { return apply(Op::AddI, other); }
  Formula operator-(Formula other) const { return apply(Op::SubI, other); }
  Formula operator*(Formula other) const { return apply(Op::MulI, other); }
  Formula operator%(Formula other) const { return apply(Op::RemUI, other); }
  Formula operator&(Formula other) const { return apply(Op::AndI, other); }
  Formula operator|(Formula other) const { return apply(Op::OrI, other); }
  Formula operator<=(Formula other) const { return apply(Op::Sle, other); }
  Formula equals(Formula other) const { return apply(Op::Eq, other); }
  Formula min(Formula other) const { return apply(Op::MinSI, other); }
  Formula max(Formula other) const { return apply(Op::MaxSI, other); }
  Formula magnitude() const { return max(like(0) - *this); }

  Formula apply(sidecar::Op op, Formula other) const;
  Formula cast(sidecar::Op op, unsigned width) const;
  Formula select(Formula ifTrue, Formula ifFalse) const;
  /// A number of this one's width.
  Formula like(int64_t number) const { return {*pool, pool->constant(number, pool->width(expr))}; }
  bool is(uint64_t bits) const;

private:
  using Op = sidecar::Op;

  sidecar::ExprPool *pool;
  sidecar::Expr expr;
};

} // namespace resass::lowering
