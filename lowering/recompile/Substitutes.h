// Sequences that stand in for the ops that an older target has no instruction for.
#pragma once

#include "dialects/thread/Machine.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace resass::recompile {

class Substitutes : public mlir::ImplicitLocOpBuilder {
public:
  using Value = mlir::Value;
  using Values = llvm::SmallVector<Value>;

  Substitutes(mlir::Operation *op, unsigned architecture)
      : ImplicitLocOpBuilder(op->getLoc(), op), architecture(architecture) {}

  /// Each of these returns the values that replace the op's results, or nothing if the op stays.
  std::optional<Values> forNumbers(mlir::Operation *op);
  std::optional<Values> forWarps(mlir::Operation *op);

private:
  Value number(int64_t value, unsigned width = 32) {
    return create<mlir::arith::ConstantOp>(
        getIntegerAttr(getIntegerType(width), llvm::APInt(64, value).trunc(width)));
  }
  /// An integer op with a constant.
  template <typename Op>
  Value with(Value value, int64_t constant) {
    return create<Op>(value, number(constant, value.getType().getIntOrFloatBitWidth()));
  }
  Value test(mlir::arith::CmpIPredicate predicate, Value value, int64_t constant) {
    return create<mlir::arith::CmpIOp>(predicate, value,
                                       number(constant, value.getType().getIntOrFloatBitWidth()));
  }
  Value choose(Value condition, Value a, Value b) {
    return create<mlir::arith::SelectOp>(condition, a, b);
  }
  Value bitcast(Value value, mlir::Type type) {
    return createOrFold<mlir::arith::BitcastOp>(type, value);
  }

  Value isNan(Value real);
  Value widen(Value half);
  Value narrow(Value real, mlir::Type type, bool towardZero = false);
  Value clamp(Value half, thread::Clamp clamp, bool finite = false);
  /// Applies `compute` to single numbers, or to the low and to the high halves of pairs.
  Value eachHalf(mlir::ValueRange operands, llvm::function_ref<Value(Values)> compute);
  Value roundedOnce(mlir::Operation *op, Values operands);
  Value extremum(mlir::Operation *op, Values operands);
  std::optional<Values> convert(thread::ConvertOp op);

  Value fromLane(Value value, Value lane);
  void copyAtOnce(thread::CopyAsyncOp copy);
  Value reduceByShuffles(thread::ReduceOp reduce);
  Values productInPieces(thread::MmaOp product, unsigned m, unsigned k);
  Values productByShuffles(thread::MmaOp product);
  std::optional<Values> product(thread::MmaOp product);

  unsigned architecture;
};

} // namespace resass::recompile
