// The scalar ops of a tile program, in float64.
#pragma once

#include "mlir/IR/Operation.h"
#include "verify/cases/Array.h"
#include "verify/model/Lanes.h"

#include <functional>

namespace resass::exact {

using model::Lanes;

/// Like `model::Scalar`, but a lane holds every float as the bits of a double.
using WideScalar = std::function<void(Lanes &, const Lanes &, const Lanes &, const Lanes &)>;

/// Throws Decline for an op without a model.
WideScalar widen(mlir::Operation *op, unsigned result);

/// Nothing unless it is a float.
std::optional<cases::ElementType> floatTypeOf(mlir::Type type);

/// Integers count as signed. Throws Decline for a type that no buffer has.
cases::ElementType elementTypeOf(mlir::Type type);

inline double real(uint64_t lane) { return std::bit_cast<double>(lane); }
inline uint64_t laneOf(double value) { return std::bit_cast<uint64_t>(value); }

} // namespace resass::exact
