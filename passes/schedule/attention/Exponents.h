// The exponents of an online softmax, spelled so that every weight fits its 16 bits.
#pragma once

#include "mlir/IR/ImplicitLocOpBuilder.h"
#include "passes/schedule/attention/Softmax.h"

namespace resass::schedule {

/// A row's weights are relative to a maximum m, which may be out of date. The exponent of score x
/// is
///
///   c (x - anchor(m)) + bias(m)
///
/// Usually the anchor is 0 and the bias is h - c m, so a weight takes one multiply-add. But the
/// bias is rounded, and the error of a large one would overflow the weights. Such an m is its own
/// anchor, and the bias is h.
///
/// The headroom h lifts fp16 weights to the top of their range, which keeps small ones from
/// underflowing beside a dominant key.
///
/// All members build scalar code at the builder's position.
class Exponents {
public:
  /// A score may exceed m until its weight has doubled `doublings` times.
  Exponents(mlir::ImplicitLocOpBuilder &b, OnlineSoftmax softmax, int doublings);

  /// The greatest score under which m can stay. For a large m it is NaN, which all scores exceed.
  mlir::Value ceiling(mlir::Value maximum);
  mlir::Value exceeds(mlir::Value score, mlir::Value ceiling);
  /// Whether a step from one maximum to the next can't use the `usual` forms. Where it can, they
  /// give the same bits as the general ones.
  mlir::Value needsAnchor(mlir::Value old, mlir::Value maximum);
  mlir::Value usualCeiling(mlir::Value maximum);
  mlir::Value usualBias(mlir::Value maximum);
  mlir::Value usualFactor(mlir::Value old, mlir::Value bias);

  /// `score` less the anchor. Under a maximum of -inf it stays as it is.
  mlir::Value anchored(mlir::Value score, mlir::Value maximum);
  mlir::Value bias(mlir::Value maximum);
  /// Of a score from which the anchor has been subtracted.
  thread::ApproxOp weight(mlir::Value anchored, mlir::Value bias);

  /// Takes sums from one maximum to the next. It is exactly 1 if they are equal.
  mlir::Value factorBetween(mlir::Value old, mlir::Value maximum);
  /// Takes sums of 2^(c (x - m)) to sums of weights.
  mlir::Value factorInto(mlir::Value maximum);
  /// Takes sums of weights under `maximum` to sums of 2^(c (x - greatest)).
  mlir::Value factorOutOf(mlir::Value maximum, mlir::Value greatest);

private:
  mlir::Value isLarge(mlir::Value maximum);
  mlir::Value isFinitelyLarge(mlir::Value maximum);
  mlir::Value anchor(mlir::Value maximum);
  mlir::Value subtract(mlir::Value x, mlir::Value y);
  mlir::Value exponentOf(mlir::Value score, mlir::Value maximum);
  mlir::Value difference(mlir::Value x, mlir::Value y);
  thread::ApproxOp power(mlir::Value exponent);

  mlir::ImplicitLocOpBuilder &b;
  float headroom = 0;
  /// c, how far a score may exceed m, and the least m that is large.
  mlir::Value scale, slack, limit;
};

} // namespace resass::schedule
