#include "passes/schedule/overlap/Lattice.h"

#include "dialects/thread/Machine.h"
#include "passes/schedule/Passes.h"

using namespace mlir;
using namespace resass;
using namespace resass::schedule;

Lattice::Lattice(Integer origin, Integer stride, Span lines, Span elements, int64_t elementBytes)
    : origin(origin), stride(stride), lines(lines.last - lines.first + 1),
      exists(lines.exists() & elements.exists()),
      runBytes((elements.last - elements.first + 1).signExtend() * elementBytes), low(origin),
      end(origin), step(stride.max(stride.like(0) - stride).max(1)) {
  Integer start = origin + elements.first.signExtend() * elementBytes;
  Integer from = lines.first.signExtend() * stride, to = lines.last.signExtend() * stride;
  low = start + from.min(to);
  end = start + from.max(to) + runBytes;
}

Integer Lattice::surrounds(Span bytes) const {
  Integer beginsBefore = exists & (bytes.first < end);
  return beginsBefore & (bytes.last >= low);
}

/// `n mod d`, for n < 2^63. The host divides, since ptxas would call a subroutine for it.
static Integer remainderOf(ImplicitLocOpBuilder &b, Integer n, Integer d) {
  Value reciprocal = d.like(-1) / d;
  Integer rest = n - d * b.create<arith::MulUIExtendedOp>(n, reciprocal).getHigh();
  return (rest < d).select(rest, rest - d);
}

void schedule::requireApart(ImplicitLocOpBuilder &b, const Lattice &a, const Lattice &other,
                            Integer isTested) {
  Integer isNear = isTested & a.exists & other.surrounds({a.low, a.end - 1});
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(b.create<scf::IfOp>(isNear, /*withElseRegion=*/false).thenYield());
  // With equal steps, each line of `a` has the same place among the other's.
  Integer isLikeAll = a.step.equals(other.step), one = a.lines.like(1);
  auto lines = b.create<scf::ForOp>(one.like(0), isLikeAll.select(one, a.lines), one);
  b.setInsertionPointToStart(lines.getBody());
  Integer end = a.end - Integer(b, lines.getInductionVar()).zeroExtend() * a.step;
  Integer place = remainderOf(b, end - 1 - other.low, other.step);
  b.create<thread::TrapOp>((isLikeAll | other.surrounds({end - a.runBytes, end - 1})) &
                           (place < a.runBytes + other.runBytes - 1));
}
