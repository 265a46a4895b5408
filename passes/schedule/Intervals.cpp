#include "passes/schedule/Intervals.h"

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
  unsigned bits = type.getIntOrFloatBitWidth();
  return {Integer::constant(b, bits == 1 ? 0 : llvm::minIntN(bits), 64),
          Integer::constant(b, bits == 1 ? 1 : llvm::maxIntN(bits), 64)};
}

Intervals::Interval Intervals::provided(Integer condition, Interval values, Type type) {
  Interval all = anything(type);
  return {condition.select(values.low, all.low), condition.select(values.high, all.high)};
}

/// Of 64 bits, only those values fit that can be added without wrapping.
static Integer fits(Intervals::Interval values, Type type) {
  int64_t limit = int64_t{1} << std::min(type.getIntOrFloatBitWidth() - 1, 62U);
  Integer above = values.low >= -limit;
  return above & (values.high < limit);
}

Intervals::Interval Intervals::unlessWrapped(Interval exact, Type type) {
  return provided(fits(exact, type), exact, type);
}

Intervals::Interval Intervals::deriveProduct(Interval x, Interval y, Type type) {
  Integer isExact = Integer::constant(b, 1, 1);
  std::optional<Interval> hull;
  for (Integer left : {x.low, x.high})
    for (Integer right : {y.low, y.high}) {
      Integer corner = left * right;
      if (type.isInteger(64))
        isExact = isExact &
                  (corner >> 63).equals(b.create<arith::MulSIExtendedOp>(left, right).getHigh());
      hull =
          hull ? Interval{hull->low.min(corner), hull->high.max(corner)} : Interval{corner, corner};
    }
  return provided(isExact & fits(*hull, type), *hull, type);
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
  auto isKnown = [](Type each) {
    return each.isInteger(1) || each.isInteger(32) || each.isInteger(64);
  };
  Type type = value.getType();
  bool isCondition = type.isInteger(1);
  Operation *op = value.getDefiningOp();
  if (value.getParentBlock() != body || isa_and_present<arith::ConstantOp>(op)) {
    Integer point(b, value.getParentBlock() == body ? b.clone(*op)->getResult(0) : value);
    point = isCondition ? point.zeroExtend() : point.signExtend();
    return {point, point};
  }
  if (!op || !llvm::all_of(op->getOperandTypes(), isKnown))
    return anything(type);
  if (isa<arith::ExtSIOp, arith::TruncIOp>(op) && !isCondition &&
      !op->getOperand(0).getType().isInteger(1))
    return unlessWrapped(of(op->getOperand(0)), type);
  if (op->getNumOperands() < 2)
    return anything(type);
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
  if (isa<arith::AddIOp, arith::SubIOp>(op)) {
    Interval sum = isa<arith::AddIOp>(op) ? Interval{x.low + y.low, x.high + y.high}
                                          : Interval{x.low - y.high, x.high - y.low};
    if (!type.isInteger(64))
      return unlessWrapped(sum, type);
    Integer firstFits = fits(x, type);
    return provided(firstFits & fits(y, type), sum, type);
  }
  if (isa<arith::MinSIOp>(op))
    return {x.low.min(y.low), x.high.min(y.high)};
  if (isa<arith::MaxSIOp>(op))
    return {x.low.max(y.low), x.high.max(y.high)};
  if (isa<arith::MulIOp>(op))
    return deriveProduct(x, y, type);
  APInt amount;
  if (!matchPattern(op->getOperand(1), m_ConstantInt(&amount)))
    return anything(type);
  if (isa<arith::AndIOp>(op) && amount.isNegatedPowerOf2())
    return {x.low & y.low, x.high & y.low};
  if (isa<arith::AndIOp>(op) && amount.isNonNegative())
    return {y.low.like(0), y.low};
  if (isa<arith::ShRSIOp>(op) && amount.ult(32))
    return {x.low >> y.low, x.high >> y.low};
  if (isa<arith::DivSIOp>(op) && amount.isStrictlyPositive())
    return {x.low.quotient(y.low), x.high.quotient(y.low)};
  return anything(type);
}
