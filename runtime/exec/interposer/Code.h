// What the program gave the driver for a module or a library. It is read only when one of its
// kernels is launched: most never are.
#pragma once

#include "lifter/container/Library.h"

#include <map>
#include <mutex>

namespace resass::exec {

/// What the CUDA runtime gives the driver for a fatbin, as fatbinary_section.h has it.
struct Wrapper {
  static constexpr int linkedVersion = 2;

  int magic, version;
  const void *fatbin;
  /// With `linkedVersion`, the fatbins that the device linker was given, and then null.
  const void *const *inputs;
};

/// Null if `image` is none.
const Wrapper *asWrapper(const void *image);
/// The driver isn't told an image's size, so it comes from the headers. Empty for PTX.
Bytes measureImage(const void *image);
bool runsOn(Architecture code, unsigned sm);

class Code {
public:
  /// A cubin, a fatbin or PTX that the driver has accepted. It is copied unless the program has
  /// promised to keep it.
  Code(const void *image, bool isPreserved);
  explicit Code(const std::string &path);
  struct Closed {
    std::string library;
  };
  /// Stands for code that must not be read.
  explicit Code(Closed closed) : closedLibrary(std::move(closed.library)) {}

  /// Empty unless the code is closed.
  const std::string closedLibrary;

  /// Empty for PTX.
  Bytes contents() const { return bytes; }

  /// Says that the driver compiles the kernel, or that its image can't be told. `what` is a phrase
  /// for the report.
  using Unknown = Decline;

  /// These concern the machine code that a GPU of architecture `sm` runs, and throw Unknown.
  uint32_t paramBytes(const std::string &symbol, unsigned sm);
  /// It unpacks an image once for all its kernels.
  std::string codeSha256(const std::string &symbol, unsigned sm);
  std::string constantsSha256(const std::string &symbol, unsigned sm);
  Selection unpack(const std::string &symbol, unsigned sm);

  /// Calls `save` for the first kernel of each image, and remembers the hash that it returns.
  std::string saveOnce(const std::string &symbol, unsigned sm,
                       const std::function<std::string(const Cubin &)> &save);

private:
  struct Place {
    Image image;
    unsigned sm;
    size_t function;
    uint32_t paramBytes;
  };
  struct Digest {
    std::string codeSha256, constantsSha256;
    std::vector<Function::Parameter> parameters;
    bool operator==(const Digest &) const = default;
  };
  using Index = std::map<std::string, std::vector<Place>>;

  Index makeIndex(unsigned sm) const;
  const std::vector<Place> &placesOf(const std::string &symbol, unsigned sm);
  const Digest &digestOf(const Place &place);
  const Place &onlyPlaceOf(const std::string &symbol, unsigned sm);

  std::vector<uint8_t> copy;
  Bytes bytes;
  std::mutex mutex;
  std::map<unsigned, Index> indices;
  /// These two are by the image's number.
  std::map<unsigned, std::vector<Digest>> digests;
  std::map<unsigned, std::string> saved;
};

} // namespace resass::exec
