#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace resass {

/// The SHA-256 of `bytes` in lower-case hexadecimal.
std::string sha256(std::span<const uint8_t> bytes);

} // namespace resass
