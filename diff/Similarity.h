// Pairs functions by their code, where their names don't decide.
#pragma once

#include "diff/Build.h"
#include "diff/Pairing.h"

namespace resass::diff {

using Entries = std::vector<const Entry *>;

/// Pairs the most similar first, down to `least` thousandths. Among equals, it keeps their order.
Pairing pairBySimilarity(Build &a, const Entries &inA, Build &b, const Entries &inB,
                         uint32_t least);

/// Equal for copies of one function.
Hash digestOf(const Code &code);

} // namespace resass::diff
