// Finding the cubins in a file: a cubin, a fatbin, a host ELF file or an archive of those.
#pragma once

#include "lifter/support/Bytes.h"

#include <functional>
#include <vector>

namespace resass {

enum class Compression : uint8_t { None, Lz4, Zstd };

/// A cubin as it is stored in its file.
struct Image {
  /// Its place among the file's cubins, from 1.
  unsigned number = 0;
  /// What the fatbin says that it is for, or 0. It saves unpacking images of no interest.
  unsigned sm = 0;
  Compression compression = Compression::None;
  Bytes stored;
  uint64_t size = 0;

  /// The cubin's bytes: a view of the file, or of `storage` if they had to be decompressed.
  Bytes unpack(std::vector<uint8_t> &storage) const;
};

/// The images in `file`, in order. Throws InputError if the file is malformed or has no CUDA code,
/// and Decline if it has only PTX or LTO code. `afterImage` lets the owner of a large mapping
/// release the pages that the search has touched.
std::vector<Image> findImages(Bytes file, const std::function<void()> &afterImage = {});

} // namespace resass
