// ptxas keeps a number of 8 or 16 bits in a register whose other bytes hold whatever was there.
#pragma once

#include "diff/Program.h"

namespace resass::diff {

/// A mask with a bit for each byte of a word.
inline constexpr uint8_t allBytes = 0xf;

/// For each value, the bytes that can reach an effect.
std::vector<uint8_t> findLiveBytes(const Program &program);

} // namespace resass::diff
