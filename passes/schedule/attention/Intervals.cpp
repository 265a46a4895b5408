#include "passes/schedule/attention/Intervals.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace resass::schedule;

void Intervals::set(Value argument, Integer low, Integer high) {
  known.try_emplace(argument, Interval{low.signExtend(), high.signExtend()});
}

Integer Intervals::isAlways(Value condition, bool outcome) {
  Interval values = of(condition);
  return outcome ? values.low.equals(1) : values.high.equals(0);
}

Intervals::Interval Intervals::of(Value value) {
  if (auto found = known.find(value); found != known.end())
    return found->second;
  Interval values = derive(value);
  known.try_emplace(value, values);
  return values;
}

Intervals::Interval Intervals::anything(Type type) {
  bool isCondition = type.isInteger(1);
  return {Integer::constant(b, isCondition ? 0 : INT32_MIN, 64),
          Integer::constant(b, isCondition ? 1 : INT32_MAX, 64)};
}

Intervals::Interval Intervals::unlessWrapped(Interval exact) {
  Integer above = exact.low >= INT32_MIN;
  Integer fits = above & (exact.high < int64_t{INT32_MAX} + 1);
  return {fits.select(exact.low, INT32_MIN), fits.select(exact.high, INT32_MAX)};
}

Intervals::Interval Intervals::deriveCondition(Operation *op) {
  Interval x = of(op->getOperand(0)), y = of(op->getOperand(1));
  if (isa<arith::AndIOp>(op))
    return {x.low & y.low, x.high & y.high};
  if (isa<arith::OrIOp>(op))
    return {x.low | y.low, x.high | y.high};
  if (isa<arith::XOrIOp>(op) && matchPattern(op->getOperand(1), m_One()))
    return {x.high ^ 1, x.low ^ 1};
  auto compare = dyn_cast<arith::CmpIOp>(op);
  if (compare && compare.getPredicate() == arith::CmpIPredicate::slt)
    return {(x.high < y.low).zeroExtend(), (x.low < y.high).zeroExtend()};
  if (compare && compare.getPredicate() == arith::CmpIPredicate::eq) {
    Integer least = x.low.min(y.low), innerLow = x.low.max(y.low);
    return {least.equals(x.high.max(y.high)).zeroExtend(),
            (x.high.min(y.high) >= innerLow).zeroExtend()};
  }
  return anything(b.getI1Type());
}

Intervals::Interval Intervals::derive(Value value) {
  auto isNarrow = [](Type type) { return type.isInteger(1) || type.isInteger(32); };
  bool isCondition = value.getType().isInteger(1);
  Operation *op = value.getDefiningOp();
  if (value.getParentBlock() != body || isa_and_present<arith::ConstantOp>(op)) {
    Integer point(b, value.getParentBlock() == body ? b.clone(*op)->getResult(0) : value);
    point = isCondition ? point.zeroExtend() : point.signExtend();
    return {point, point};
  }
  if (!op || op->getNumOperands() < 2 || !llvm::all_of(op->getOperandTypes(), isNarrow))
    return anything(value.getType());
  if (auto select = dyn_cast<arith::SelectOp>(op)) {
    Interval x = of(select.getTrueValue()), y = of(select.getFalseValue());
    Integer first = isAlways(select.getCondition(), true);
    Integer second = isAlways(select.getCondition(), false);
    return {first.select(x.low, second.select(y.low, x.low.min(y.low))),
            first.select(x.high, second.select(y.high, x.high.max(y.high)))};
  }
  if (isCondition)
    return deriveCondition(op);

  Interval x = of(op->getOperand(0)), y = of(op->getOperand(1));
  if (isa<arith::AddIOp>(op))
    return unlessWrapped({x.low + y.low, x.high + y.high});
  if (isa<arith::SubIOp>(op))
    return unlessWrapped({x.low - y.high, x.high - y.low});
  if (isa<arith::MinSIOp>(op))
    return {x.low.min(y.low), x.high.min(y.high)};
  if (isa<arith::MaxSIOp>(op))
    return {x.low.max(y.low), x.high.max(y.high)};
  if (isa<arith::MulIOp>(op)) {
    std::array corners = {x.low * y.low, x.low * y.high, x.high * y.low, x.high * y.high};
    Interval hull = {corners[0], corners[0]};
    for (Integer corner : llvm::drop_begin(corners))
      hull = {hull.low.min(corner), hull.high.max(corner)};
    return unlessWrapped(hull);
  }
  APInt amount;
  if (matchPattern(op->getOperand(1), m_ConstantInt(&amount)) && amount.isStrictlyPositive()) {
    if (isa<arith::ShRSIOp>(op) && amount.ult(32))
      return {x.low >> y.low, x.high >> y.low};
    if (isa<arith::DivSIOp>(op))
      return {x.low.quotient(y.low), x.high.quotient(y.low)};
  }
  return anything(value.getType());
}
