// Bounds on what a file may ask of us. docs/reference/inputs.md compares them with real libraries.
#pragma once

#include "support/Error.h"

namespace resass::limits {

/// One cubin, as stored or after decompression.
inline constexpr uint64_t imageBytes = 1ULL << 30;
/// All the cubins of one file after decompression.
inline constexpr uint64_t totalImageBytes = 64ULL << 30;
inline constexpr uint64_t images = 1 << 18;
/// In a host file's data: headers of what begins like a fatbin or a cubin, and is none.
inline constexpr uint64_t falseHeaders = 1 << 21;
inline constexpr uint64_t sections = 1 << 20;
inline constexpr uint64_t symbols = 1 << 22;
inline constexpr uint64_t nameBytes = 1 << 16;
/// The code of one function: four million instructions.
inline constexpr uint64_t functionBytes = 64 << 20;

inline void check(uint64_t value, uint64_t limit, const char *what) {
  if (value > limit)
    throw InputError(std::string(what) + " (" + std::to_string(value) + ") exceeds the limit of " +
                     std::to_string(limit));
}

} // namespace resass::limits
