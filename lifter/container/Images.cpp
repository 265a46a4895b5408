#include "lifter/container/Images.h"

#include "lifter/container/Decompress.h"
#include "lifter/container/Limits.h"
#include "lifter/container/Slices.h"

#include <charconv>

using namespace resass;

namespace {

constexpr std::string_view fatbinMagic = "\x50\xed\x55\xba";
constexpr std::string_view archiveMagic = "!<arch>\n";

struct FatbinHeader {
  uint32_t magic;
  uint16_t version, headerSize;
  uint64_t size;
};

struct FatbinEntry {
  enum Kind : uint16_t { Ptx = 1, Cubin = 2, Lto = 8 };
  enum Flag : uint16_t { Lz4 = 0x2000, Zstd = 0x8000 };

  uint16_t kind, version;
  uint32_t headerSize;
  uint64_t size;
  uint32_t compressedSize, optionsOffset;
  uint16_t minorVersion, majorVersion;
  uint32_t sm, nameOffset, nameSize;
  uint64_t flags, reserved, unpackedSize;
};

class ImageFinder {
public:
  /// Returns false if `bytes` is of no kind that can hold images.
  bool scan(Extent bytes) {
    std::string magic = bytes.head(fatbinMagic.size());
    if (magic == fatbinMagic)
      scanFatbins(bytes);
    else if (elf::hasMagic(asBytes(magic)))
      scanElf(bytes);
    else
      return false;
    return true;
  }

  void scanArchive(Extent bytes) {
    constexpr size_t headerSize = 60, sizeOffset = 48, sizeDigits = 10;
    for (uint64_t offset = archiveMagic.size(); offset < bytes.size;) {
      std::string header = bytes.slice(offset, headerSize, "an archive header").head(headerSize);
      std::optional<uint64_t> size = number(header.substr(sizeOffset, sizeDigits));
      if (!size || !header.ends_with("`\n"))
        throw InputError("corrupt: an archive member has a bad header");
      Extent member = bytes.slice(offset + headerSize, *size, "an archive member");
      // BSD archives put a long name in front of the contents.
      uint64_t nameSize = header.starts_with("#1/") ? number(header.substr(3, 13)).value_or(0) : 0;
      nameSize = std::min(nameSize, *size);
      scan(member.slice(nameSize, *size - nameSize, "an archive member"));
      offset += headerSize + *size + *size % 2;
    }
  }

  std::function<void()> afterImage;
  std::vector<ImagePlace> images;
  bool hasPtx = false, hasLto = false;

private:
  static std::optional<uint64_t> number(std::string_view digits) {
    uint64_t value = 0;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), value).ec != std::errc())
      return std::nullopt;
    return value;
  }

  void add(Image image, Extent stored) {
    limits::check(image.size, limits::imageBytes, "the size of an image");
    limits::check(totalSize += image.size, limits::totalImageBytes, "the size of all images");
    limits::check(images.size() + 1, limits::images, "the number of images");
    image.number = images.size() + 1;
    images.push_back({image, stored});
    if (afterImage)
      afterImage();
  }

  void scanElf(Extent bytes) {
    if (bytes.load<elf::Header>(0, "the ELF header").machine == elf::cudaMachine)
      return add({.size = bytes.size}, bytes);
    // A program linked from relocatable device code also keeps the linker's inputs. The code that
    // runs is the linked one.
    size_t before = images.size();
    for (std::string_view title : {".nv_fatbin", "__nv_relfatbin"})
      if (auto section = elf::findSection(bytes, title); section && images.size() == before)
        scanFatbins(*section);
  }

  /// A linker concatenates fatbins, with zeros between them for alignment.
  void scanFatbins(Extent bytes) {
    for (uint64_t offset = 0; offset < bytes.size;) {
      std::string start = bytes.slice(offset, bytes.size - offset, "a fatbin").head(256);
      if (start[0] == 0) {
        offset += std::min(start.find_first_not_of('\0'), start.size());
        continue;
      }
      auto header = bytes.load<FatbinHeader>(offset, "a fatbin header");
      if (!start.starts_with(fatbinMagic) || header.headerSize < sizeof(header))
        throw InputError("corrupt: a fatbin has a bad header");
      scanEntries(bytes.slice(offset + header.headerSize, header.size, "a fatbin"));
      offset += header.headerSize + header.size;
    }
  }

  void scanEntries(Extent bytes) {
    for (uint64_t offset = 0; offset < bytes.size;) {
      auto entry = bytes.load<FatbinEntry>(offset, "a fatbin entry");
      if (entry.headerSize < sizeof(entry))
        throw InputError("corrupt: a fatbin entry has a bad header");
      Extent payload = bytes.slice(offset + entry.headerSize, entry.size, "a fatbin entry");
      offset += entry.headerSize + entry.size;
      hasPtx |= entry.kind == FatbinEntry::Ptx;
      hasLto |= entry.kind == FatbinEntry::Lto;
      if (entry.kind != FatbinEntry::Cubin)
        continue;
      Image image{.sm = entry.sm, .size = payload.size};
      if (entry.flags & (FatbinEntry::Lz4 | FatbinEntry::Zstd)) {
        image.compression = entry.flags & FatbinEntry::Zstd ? Compression::Zstd : Compression::Lz4;
        payload = payload.slice(0, entry.compressedSize, "a compressed image");
        image.size = entry.unpackedSize;
      }
      add(image, payload);
    }
  }

  uint64_t totalSize = 0;
};

} // namespace

static bool looksLikePtx(std::string_view start) {
  return start.find(".version ") != start.npos && start.find("\n.target sm_") != start.npos;
}

std::vector<ImagePlace> resass::locateImages(Extent file, const std::function<void()> &afterImage) {
  std::string start = file.head(4096);
  ImageFinder finder;
  finder.afterImage = afterImage;
  if (start.starts_with(archiveMagic))
    finder.scanArchive(file);
  else if (start.starts_with("!<thin>\n"))
    throw InputError("a thin archive holds no code; pass one of its members");
  else if (!finder.scan(file)) {
    finder.hasPtx = looksLikePtx(start);
    if (!finder.hasPtx)
      throw InputError("not a cubin, a fatbin, or a host object, archive, library or executable");
  }
  if (!finder.images.empty())
    return std::move(finder.images);
  if (!finder.hasPtx && !finder.hasLto)
    throw InputError("the file holds no CUDA code");
  std::string kinds = !finder.hasLto ? "PTX" : finder.hasPtx ? "PTX and LTO" : "LTO";
  throw Decline("no-machine-code", "The file holds only " + kinds +
                                       " code, and resass reads machine code (SASS): compile it "
                                       "for a real architecture such as sm_90.");
}

std::vector<Image> resass::findImages(Bytes file, const std::function<void()> &afterImage) {
  MemorySource source(file);
  std::vector<Image> images;
  for (auto [image, stored] : locateImages({&source, 0, file.size()}, afterImage)) {
    image.stored = file.subspan(stored.offset, stored.size);
    images.push_back(image);
  }
  return images;
}

Bytes Image::unpack(std::vector<uint8_t> &storage) const {
  if (compression == Compression::None)
    return stored;
  // Neither format can expand further, so a small file can't make us allocate much.
  uint64_t bestRatio = compression == Compression::Lz4 ? 256 : 1 << 15;
  if (size > stored.size() * bestRatio)
    throw InputError("corrupt: a compressed image states an impossible size");
  storage.resize(size);
  if (!decompress(compression, stored, storage))
    throw InputError("corrupt: an image does not decompress to its stated size");
  return storage;
}
