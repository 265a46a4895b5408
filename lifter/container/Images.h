// Finding the code in a file: a cubin, a fatbin, a host ELF file or an archive of those.
#pragma once

#include "support/Bytes.h"

#include <functional>
#include <vector>

namespace resass {

enum class Compression : uint8_t { None, Lz4, Zstd };
enum class CodeKind : uint8_t { Cubin, Ptx, Lto };

/// A cubin, or code that is still to be compiled, as it is stored in its file.
struct Image {
  /// Its place among the file's images of its kind, from 1.
  unsigned number = 0;
  /// What the fatbin says that it is for, or 0. It saves unpacking images of no interest.
  unsigned sm = 0;
  Compression compression = Compression::None;
  Bytes stored;
  uint64_t size = 0;
  CodeKind kind = CodeKind::Cubin;
  /// `a` if the code is for `sm` alone, `f` if for its family, or 0.
  char suffix = 0;

  /// As nvcc spells it: `sm_90a`, `compute_90a` or `lto_90`.
  std::string architectureName() const;
  /// Machine code runs on later GPUs of its major architecture, and so does PTX for a family. Plain
  /// PTX is compiled for any later GPU.
  bool runsOn(unsigned gpu) const {
    if (kind == CodeKind::Lto || sm > gpu)
      return false;
    return suffix == 'a' ? sm == gpu : sm / 10 == gpu / 10 || (kind == CodeKind::Ptx && !suffix);
  }

  /// The image's bytes: a view of the file, or of `storage` if they had to be decompressed. Those
  /// of LTO code can't be read.
  Bytes unpack(std::vector<uint8_t> &storage) const;
  /// The text of PTX code, without the zeros that pad it.
  std::string text() const;
};

/// The cubins in `file`, in order. Throws InputError if the file is malformed or has no CUDA code,
/// and Decline if it has only PTX or LTO code. `afterImage` lets the owner of a large mapping
/// release the pages that the search has touched.
std::vector<Image> findImages(Bytes file, const std::function<void()> &afterImage = {});

/// The images of all kinds, which may be none. A file of PTX is one image. Throws InputError.
std::vector<Image> findEntries(Bytes file, const std::function<void()> &afterImage = {});

} // namespace resass
