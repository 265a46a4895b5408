// Sets of up to 32 things as the bits of a word, with a lane of the warp for each.
#pragma once

#include "dialects/hopper/Hopper.h"
#include "passes/schedule/Integer.h"

namespace resass::schedule {

/// The sum or the maximum of `term` for the numbers below 32.
inline Integer overLanes(mlir::ImplicitLocOpBuilder &b, bool sums,
                         llvm::function_ref<Integer(Integer)> term) {
  auto op = b.create<hopper::OverRowsOp>(b.getI32Type(), mlir::Value(Integer::constant(b, 0)),
                                         hopper::warpThreads, sums);
  mlir::OpBuilder::InsertionGuard guard(b);
  mlir::Block *body = b.createBlock(&op.getRegion(), {}, b.getI32Type(), b.getLoc());
  b.create<tile::YieldOp>(mlir::Value(term(Integer(b, body->getArgument(0)))));
  return {b, op.getResult(0)};
}

/// A bit for each number below 32 that passes `test`.
inline Integer collectBits(mlir::ImplicitLocOpBuilder &b,
                           llvm::function_ref<Integer(Integer)> test) {
  return overLanes(b, true, [&](Integer number) { return test(number).zeroExtend(32) << number; });
}

} // namespace resass::schedule
