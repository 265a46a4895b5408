// A compiler knows part of each element's place, and may leave only numbers of a function of it.
#pragma once

#include "passes/recovery/symbolic/Algebra.h"

namespace resass::recovery {

/// A short formula over Argument::Row and Key that has exactly these values on a row-major grid.
std::optional<Poly> fitIntegers(Algebra &algebra, llvm::ArrayRef<int64_t> values, size_t columns);

} // namespace resass::recovery
