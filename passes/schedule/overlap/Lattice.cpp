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

void Separation::add(const Lattice &first, const Lattice &second, Integer isTested) {
  Integer isNear = second.surrounds({first.low, first.end - 1}) & first.exists & isTested;
  // With equal steps, each line of the first has the same place among the second's.
  Integer isLikeAll = first.step.equals(second.step), all = first.step.like(-1);
  Integer slack = first.runBytes - 1;
  pairs.push_back({isNear.select(isLikeAll.select(first.lines.like(1), first.lines), 0), first.step,
                   first.end - 1 - second.low,
                   isLikeAll.select(all, second.end - second.low + slack), second.runBytes + slack,
                   second.step, all / second.step});
}

/// The pairs take turns in one loop, which seldom runs, to keep the code short.
void Separation::require() {
  if (pairs.empty())
    return;
  Integer zero = Integer::constant(b, 0), one = zero.like(1), any = zero;
  for (const Pair &pair : pairs)
    any = any | pair.lines;
  OpBuilder::InsertionGuard guard(b);
  auto turns = b.create<scf::ForOp>(zero, any.equals(0).select(zero, pairs.size()), one);
  b.setInsertionPointToStart(turns.getBody());
  Pair own = pairs.front();
  for (auto [turn, pair] : llvm::drop_begin(llvm::enumerate(pairs))) {
    Integer isOwn = Integer(b, turns.getInductionVar()).equals(turn);
    for (Integer Pair::*field : {&Pair::lines, &Pair::lineStep, &Pair::distance, &Pair::reach,
                                 &Pair::width, &Pair::period, &Pair::reciprocal})
      own.*field = isOwn.select(pair.*field, own.*field);
  }
  auto lines = b.create<scf::ForOp>(zero, own.lines, one);
  b.setInsertionPointToStart(lines.getBody());
  Integer distance = own.distance - Integer(b, lines.getInductionVar()).zeroExtend() * own.lineStep;
  // The host divides, since ptxas would call a subroutine for it. The quotient may be short by one.
  Integer rest =
      distance - own.period * b.create<arith::MulUIExtendedOp>(distance, own.reciprocal).getHigh();
  Integer meets = (rest < own.period).select(rest, rest - own.period) < own.width;
  b.create<thread::TrapOp>(meets & distance.unsignedBelow(own.reach));
}
