// The special-function unit gives a warp one exponential in eight cycles, in which the other units
// can evaluate a polynomial. Only weights are marked: they are rounded to 16 bits, which hides its
// error, and their exponents are small.

#include "passes/schedule/Passes.h"
#include "passes/schedule/attention/Softmax.h"

namespace resass::schedule {
#define GEN_PASS_DEF_SHAREEXPONENTIALS
#include "passes/schedule/Passes.h.inc"
} // namespace resass::schedule

using namespace mlir;
using namespace resass;
using namespace resass::schedule;

namespace {
struct ShareExponentialsPass : schedule::impl::ShareExponentialsBase<ShareExponentialsPass> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().walk([&](tile::LoopOp loop) {
      if (std::optional<OnlineSoftmax> softmax = OnlineSoftmax::find(loop))
        hopper::PolynomialMark::set(powerOf(softmax->weights),
                                    Builder(loop).getI32IntegerAttr(eighths));
    });
  }
};
} // namespace
