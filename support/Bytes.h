// Bounds-checked access to untrusted bytes. All formats that resass reads are little-endian.
#pragma once

#include "support/Error.h"

#include <bit>
#include <cstring>
#include <span>
#include <string_view>

namespace resass {

static_assert(std::endian::native == std::endian::little);

using Bytes = std::span<const uint8_t>;

inline Bytes asBytes(std::string_view text) {
  return {reinterpret_cast<const uint8_t *>(text.data()), text.size()};
}

inline std::string_view asText(Bytes bytes) {
  return {reinterpret_cast<const char *>(bytes.data()), bytes.size()};
}

/// The `size` bytes at `offset`. If they don't all exist, throws an InputError that names `what`.
inline Bytes slice(Bytes bytes, uint64_t offset, uint64_t size, const char *what) {
  if (offset > bytes.size() || size > bytes.size() - offset)
    throw InputError(std::string("truncated or corrupt: ") + what + " lies past the end");
  return bytes.subspan(offset, size);
}

template <typename T>
T load(Bytes bytes, uint64_t offset, const char *what) {
  T value;
  std::memcpy(&value, slice(bytes, offset, sizeof(T), what).data(), sizeof(T));
  return value;
}

template <typename T>
void store(std::span<uint8_t> bytes, uint64_t offset, const T &value, const char *what) {
  slice(bytes, offset, sizeof(T), what);
  std::memcpy(bytes.data() + offset, &value, sizeof(T));
}

} // namespace resass
