#include "lifter/container/Decompress.h"

#include <lz4.h>
#include <zstd.h>

bool resass::decompress(Compression compression, Bytes stored, std::span<uint8_t> into) {
  if (compression == Compression::Zstd)
    return ZSTD_decompress(into.data(), into.size(), stored.data(), stored.size()) == into.size();
  return stored.size() <= LZ4_MAX_INPUT_SIZE &&
         LZ4_decompress_safe(reinterpret_cast<const char *>(stored.data()),
                             reinterpret_cast<char *>(into.data()), stored.size(),
                             into.size()) == std::ssize(into);
}
