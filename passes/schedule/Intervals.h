// Code that bounds what scalar integer code gives over a box of arguments.
#pragma once

#include "passes/schedule/Integer.h"

namespace resass::schedule {

/// An op that it doesn't know, or a result that may wrap, can be anything.
class Intervals {
public:
  /// Both ends are included, and are i64. A condition runs from 0 to 1.
  struct Interval {
    Integer low, high;
  };

  /// Values defined outside `body` are exact. Its arguments are anything until they are set.
  Intervals(mlir::ImplicitLocOpBuilder &builder, mlir::Block *body) : b(builder), body(body) {}

  void set(mlir::Value argument, Integer low, Integer high);

  Interval of(mlir::Value value);

  /// A condition under which `condition` has that outcome throughout the box.
  Integer isAlways(mlir::Value condition, bool outcome);

private:
  Interval derive(mlir::Value value);
  Interval deriveCondition(mlir::Operation *op);
  Interval deriveProduct(Interval x, Interval y, mlir::Type type);
  Interval anything(mlir::Type type);
  Interval unlessWrapped(Interval exact, mlir::Type type);
  Interval provided(Integer condition, Interval values, mlir::Type type);

  mlir::ImplicitLocOpBuilder &b;
  mlir::Block *body;
  llvm::DenseMap<mlir::Value, Interval> known;
};

} // namespace resass::schedule
