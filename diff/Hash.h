// Hashes that are the same on every platform, so that the browser pairs as the command line does.
#pragma once

#include <cstdint>
#include <string_view>

namespace resass::diff {

using Hash = uint64_t;

constexpr Hash mix(Hash seed, uint64_t value) {
  Hash x = (seed ^ seed >> 29) * 0x9e3779b97f4a7c15 + value + 1;
  x = (x ^ x >> 32) * 0xd6e8feb86659fd93;
  return x ^ x >> 32;
}

constexpr Hash mix(Hash seed, std::string_view text) {
  for (char letter : text)
    seed = (seed ^ static_cast<uint8_t>(letter)) * 0x100000001b3;
  return mix(seed, text.size());
}

constexpr Hash mixAll(Hash seed, const auto &...parts) {
  ((seed = mix(seed, parts)), ...);
  return seed;
}

} // namespace resass::diff
