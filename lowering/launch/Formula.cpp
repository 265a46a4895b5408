#include "lowering/launch/Formula.h"

using resass::lowering::Formula;

bool Formula::is(uint64_t bits) const {
  return (*pool)[expr].op == Op::Constant && (*pool)[expr].immediate == bits;
}

Formula Formula::apply(Op op, Formula other) const {
  bool isTruth = pool->width(expr) == 1, isSame = expr == other.expr;
  if ((op == Op::SubI && isSame) ||
      ((op == Op::MulI || op == Op::AndI || op == Op::MulHighUI) && (is(0) || other.is(0))))
    return like(0);
  bool ignoresZero = op == Op::AddI || op == Op::OrI || op == Op::XOrI;
  bool ignoresOne = op == Op::MulI || (op == Op::AndI && isTruth);
  if (((ignoresZero || op == Op::SubI) && other.is(0)) || (ignoresOne && other.is(1)) ||
      (isSame && (op == Op::MinSI || op == Op::MaxSI || op == Op::OrI || op == Op::AndI)))
    return *this;
  if ((ignoresZero && is(0)) || (ignoresOne && is(1)))
    return other;
  return {*pool, pool->binary(op, expr, other)};
}

Formula Formula::cast(Op op, unsigned width) const {
  return {*pool, is(0) ? pool->constant(0, width) : pool->cast(op, expr, width)};
}

Formula Formula::select(Formula ifTrue, Formula ifFalse) const {
  if (is(1) || ifTrue.expr == ifFalse.expr)
    return ifTrue;
  return is(0) ? ifFalse : Formula(*pool, pool->select(expr, ifTrue, ifFalse));
}
