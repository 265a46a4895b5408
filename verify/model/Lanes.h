// One value in each lane of a warp.
#pragma once

#include <array>
#include <cstdint>

namespace resass::model {

inline constexpr unsigned warpSize = 32;

/// The bits of an integer or float of up to 64 bits, zero-extended.
using Lanes = std::array<uint64_t, warpSize>;

} // namespace resass::model
