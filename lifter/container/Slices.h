// Reading a file piece by piece, for hosts that can't map it, such as a browser.
#pragma once

#include "lifter/container/Elf.h"
#include "lifter/container/Images.h"

#include <algorithm>
#include <optional>

namespace resass {

class Source {
public:
  virtual ~Source() = default;
  /// The range lies within the file.
  virtual void read(uint64_t offset, std::span<uint8_t> into) const = 0;
};

class MemorySource : public Source {
public:
  explicit MemorySource(Bytes bytes) : bytes(bytes) {}
  void read(uint64_t offset, std::span<uint8_t> into) const override {
    std::ranges::copy(bytes.subspan(offset, into.size()), into.begin());
  }

private:
  Bytes bytes;
};

/// A range of a source, with the checks that `slice` and `load` make on bytes.
struct Extent {
  Extent slice(uint64_t start, uint64_t length, const char *what) const {
    if (start > size || length > size - start)
      throw InputError(std::string("truncated or corrupt: ") + what + " lies past the end");
    return {source, offset + start, length};
  }

  template <typename T>
  T load(uint64_t start, const char *what) const {
    T value;
    source->read(slice(start, sizeof(T), what).offset,
                 {reinterpret_cast<uint8_t *>(&value), sizeof(T)});
    return value;
  }

  /// Its first `most` bytes, or all if it has fewer.
  std::string head(uint64_t most) const {
    std::string text(std::min(most, size), '\0');
    source->read(offset, {reinterpret_cast<uint8_t *>(text.data()), text.size()});
    return text;
  }

  const Source *source;
  uint64_t offset, size;
};

/// An image that has not been read. `image.stored` is empty.
struct ImagePlace {
  enum class Origin : uint8_t {
    /// The file or archive member itself, or the section that nvcc fills.
    Plain,
    /// A program linked from relocatable device code keeps the linker's inputs. The driver links
    /// their PTX for a GPU that has no machine code. Their cubins don't run, and have no number.
    LinkerInput,
    /// An array among a host file's data, which the program loads by itself.
    Array,
  };

  Image image;
  Extent stored;
  /// The entry with its header, and the fatbin that holds it. Outside a fatbin, both are `stored`.
  Extent entry, module;
  Origin origin = Origin::Plain;
};

/// As `findImages`. It reads only headers.
std::vector<ImagePlace> locateImages(Extent file, const std::function<void()> &afterImage = {});
/// As `findEntries`, and with the cubins that have no number.
std::vector<ImagePlace> locateEntries(Extent file, const std::function<void()> &afterImage = {});

namespace elf {

/// Throws InputError.
void forEachSection(
    Extent file,
    const std::function<void(const SectionHeader &, std::string_view title, Extent)> &visit);

/// The size of the ELF file with which `bytes` begin. Throws InputError.
uint64_t measure(Extent bytes);

/// Gives `bytes` the file's size, and reads into it the tables from which `Cubin` learns of the
/// functions. The other bytes, code among them, are unspecified.
void readTables(Extent file, std::vector<uint8_t> &bytes);

} // namespace elf
} // namespace resass
