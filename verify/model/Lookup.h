// The halves of `findScalar`.
#pragma once

#include "verify/model/Scalar.h"

namespace resass::model {

std::optional<Scalar> findIntegerScalar(mlir::Operation *op, unsigned result);
std::optional<Scalar> findFloatScalar(mlir::Operation *op);

} // namespace resass::model
