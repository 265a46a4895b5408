// What the pure scalar ops of the per-thread IR compute. See docs/design/models.md.
#pragma once

#include "verify/model/Lanes.h"

#include <optional>

namespace mlir {
class Operation;
}

namespace resass::model {

/// One result of an op, for a whole warp. The operands are in the op's order, and those that it
/// lacks don't matter. `result` may be one of them. All 32 lanes are computed, and no value traps:
/// what upstream calls poison, such as a quotient by zero, is some number.
struct Scalar {
  using Function = void (*)(Lanes &result, const Lanes &a, const Lanes &b, const Lanes &c,
                            uint64_t immediate);

  void operator()(Lanes &result, const Lanes &a, const Lanes &b, const Lanes &c) const {
    function(result, a, b, c, immediate);
  }

  Function function = nullptr;
  /// The op's attributes and types, packed for `function`.
  uint64_t immediate = 0;
};

/// The model of an op of `arith`, `math` or `thread` whose result depends only on its operands in
/// the same lane, `arith.constant` included. Nothing for any other op, or for upstream's
/// floating-point arithmetic, which no instruction means.
std::optional<Scalar> findScalar(mlir::Operation *op, unsigned result = 0);

} // namespace resass::model
