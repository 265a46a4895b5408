// Integer arithmetic in the IR, written with C++ operators.
#pragma once

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace resass::schedule {

/// A value, and the builder that operations on it are added to. Comparisons, `>>`, `quotient`,
/// `min` and `max` are signed. `/` and `%` are unsigned, as they serve counts.
class Integer {
public:
  Integer(mlir::ImplicitLocOpBuilder &builder, mlir::Value value)
      : builder(&builder), value(value) {}
  static Integer constant(mlir::ImplicitLocOpBuilder &builder, int64_t number, unsigned bits = 32) {
    return {builder, builder.create<mlir::arith::ConstantIntOp>(number, bits)};
  }

  operator mlir::Value() const { return value; }

  /// A value, or a number that takes the other operand's type.
  struct Operand {
    Operand(mlir::Value value) : value(value) {}
    Operand(const Integer &integer) : value(integer) {}
    template <std::integral T>
    Operand(T number) : number(number) {}
    mlir::Value value;
    int64_t number = 0;
  };

  Integer operator+(Operand other) const { return apply<mlir::arith::AddIOp>(other); }
  Integer operator-(Operand other) const { return apply<mlir::arith::SubIOp>(other); }
  Integer operator*(Operand other) const { return apply<mlir::arith::MulIOp>(other); }
  Integer operator/(Operand other) const { return apply<mlir::arith::DivUIOp>(other); }
  Integer operator%(Operand other) const { return apply<mlir::arith::RemUIOp>(other); }
  Integer operator&(Operand other) const { return apply<mlir::arith::AndIOp>(other); }
  Integer operator|(Operand other) const { return apply<mlir::arith::OrIOp>(other); }
  Integer operator^(Operand other) const { return apply<mlir::arith::XOrIOp>(other); }
  Integer operator<<(Operand other) const { return apply<mlir::arith::ShLIOp>(other); }
  Integer operator>>(Operand other) const { return apply<mlir::arith::ShRSIOp>(other); }
  Integer quotient(Operand other) const { return apply<mlir::arith::DivSIOp>(other); }
  Integer min(Operand other) const { return apply<mlir::arith::MinSIOp>(other); }
  Integer max(Operand other) const { return apply<mlir::arith::MaxSIOp>(other); }
  Integer ceilDiv(Operand other) const {
    Integer divisor = like(other);
    Integer slack = divisor - 1;
    return (*this + slack) / divisor;
  }

  Integer operator<(Operand other) const { return compare(Predicate::slt, other); }
  Integer operator>(Operand other) const { return compare(Predicate::sgt, other); }
  Integer operator>=(Operand other) const { return compare(Predicate::sge, other); }
  Integer equals(Operand other) const { return compare(Predicate::eq, other); }
  Integer unsignedBelow(Operand other) const { return compare(Predicate::ult, other); }

  Integer select(Integer ifTrue, Operand ifFalse) const {
    return {*builder, builder->createOrFold<mlir::arith::SelectOp>(value, ifTrue.value,
                                                                   ifTrue.like(ifFalse).value)};
  }

  Integer signExtend() const { return convert<mlir::arith::ExtSIOp>(64); }
  Integer zeroExtend(unsigned bits = 64) const { return convert<mlir::arith::ExtUIOp>(bits); }
  Integer truncate() const { return convert<mlir::arith::TruncIOp>(32); }

  /// `operand` as an integer of this one's type.
  Integer like(Operand operand) const {
    if (operand.value)
      return {*builder, operand.value};
    return constant(*builder, operand.number, value.getType().getIntOrFloatBitWidth());
  }

private:
  using Predicate = mlir::arith::CmpIPredicate;

  template <typename Op>
  Integer apply(Operand other) const {
    return {*builder, builder->createOrFold<Op>(value, like(other).value)};
  }
  template <typename Op>
  Integer convert(unsigned bits) const {
    return {*builder, builder->createOrFold<Op>(builder->getIntegerType(bits), value)};
  }
  Integer compare(Predicate predicate, Operand other) const {
    return {*builder,
            builder->createOrFold<mlir::arith::CmpIOp>(predicate, value, like(other).value)};
  }

  mlir::ImplicitLocOpBuilder *builder;
  mlir::Value value;
};

} // namespace resass::schedule
