#pragma once

#include "lifter/container/Images.h"

namespace resass {

/// Whether `stored` decompresses to exactly fill `into`. The browser's build has its own.
bool decompress(Compression compression, Bytes stored, std::span<uint8_t> into);

} // namespace resass
