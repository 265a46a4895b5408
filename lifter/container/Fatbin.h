// The layout of a fatbin: a header, and entries that each hold code for one architecture.
#pragma once

#include <cstdint>
#include <string_view>

namespace resass::fatbin {

inline constexpr std::string_view magic = "\x50\xed\x55\xba";

struct Header {
  uint32_t magic;
  uint16_t version, headerSize;
  /// Of the entries.
  uint64_t size;
};

/// A header can be longer than this. The payload follows it.
struct Entry {
  enum Kind : uint16_t { Ptx = 1, Cubin = 2, Lto = 8 };
  enum Flag : uint32_t { Lz4 = 0x2000, Zstd = 0x8000, Specific = 0x100000, Family = 0x200000 };

  uint16_t kind, version;
  uint32_t headerSize;
  uint64_t size;
  uint32_t compressedSize, optionsOffset;
  uint16_t minorVersion, majorVersion;
  uint32_t sm, nameOffset, nameSize;
  uint64_t flags, reserved, unpackedSize;
};

} // namespace resass::fatbin
