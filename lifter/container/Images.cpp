#include "lifter/container/Images.h"

#include "lifter/container/Elf.h"
#include "lifter/container/Limits.h"

#include <charconv>
#include <lz4.h>
#include <zstd.h>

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
  bool scan(Bytes bytes) {
    if (asText(bytes).starts_with(fatbinMagic))
      scanFatbins(bytes);
    else if (elf::hasMagic(bytes))
      scanElf(bytes);
    else
      return false;
    return true;
  }

  void scanArchive(Bytes bytes) {
    constexpr size_t headerSize = 60, sizeOffset = 48, sizeDigits = 10;
    for (uint64_t offset = archiveMagic.size(); offset < bytes.size();) {
      std::string_view header = asText(slice(bytes, offset, headerSize, "an archive header"));
      std::optional<uint64_t> size = number(header.substr(sizeOffset, sizeDigits));
      if (!size || !header.ends_with("`\n"))
        throw InputError("corrupt: an archive member has a bad header");
      Bytes member = slice(bytes, offset + headerSize, *size, "an archive member");
      // BSD archives put a long name in front of the contents.
      uint64_t nameSize = header.starts_with("#1/") ? number(header.substr(3, 13)).value_or(0) : 0;
      scan(member.subspan(std::min(nameSize, *size)));
      offset += headerSize + *size + *size % 2;
    }
  }

  std::function<void()> afterImage;
  std::vector<Image> images;
  bool hasPtx = false, hasLto = false;

private:
  static std::optional<uint64_t> number(std::string_view digits) {
    uint64_t value = 0;
    if (std::from_chars(digits.begin(), digits.end(), value).ec != std::errc())
      return std::nullopt;
    return value;
  }

  void add(Image image) {
    limits::check(image.size, limits::imageBytes, "the size of an image");
    limits::check(totalSize += image.size, limits::totalImageBytes, "the size of all images");
    limits::check(images.size() + 1, limits::images, "the number of images");
    image.number = images.size() + 1;
    images.push_back(image);
    if (afterImage)
      afterImage();
  }

  void scanElf(Bytes bytes) {
    if (load<elf::Header>(bytes, 0, "the ELF header").machine == elf::cudaMachine)
      return add({.stored = bytes, .size = bytes.size()});
    elf::File host(bytes);
    // A program linked from relocatable device code also keeps the linker's inputs. The code that
    // runs is the linked one.
    size_t before = images.size();
    for (std::string_view title : {".nv_fatbin", "__nv_relfatbin"})
      if (const elf::Section *section = host.find(title); section && images.size() == before)
        scanFatbins(section->contents);
  }

  /// A linker concatenates fatbins, with zeros between them for alignment.
  void scanFatbins(Bytes bytes) {
    for (size_t offset = 0; offset < bytes.size();) {
      if (bytes[offset] == 0) {
        ++offset;
        continue;
      }
      auto header = load<FatbinHeader>(bytes, offset, "a fatbin header");
      if (!asText(bytes).substr(offset).starts_with(fatbinMagic) ||
          header.headerSize < sizeof(header))
        throw InputError("corrupt: a fatbin has a bad header");
      scanEntries(slice(bytes, offset + header.headerSize, header.size, "a fatbin"));
      offset += header.headerSize + header.size;
    }
  }

  void scanEntries(Bytes bytes) {
    for (uint64_t offset = 0; offset < bytes.size();) {
      auto entry = load<FatbinEntry>(bytes, offset, "a fatbin entry");
      if (entry.headerSize < sizeof(entry))
        throw InputError("corrupt: a fatbin entry has a bad header");
      Bytes payload = slice(bytes, offset + entry.headerSize, entry.size, "a fatbin entry");
      offset += entry.headerSize + entry.size;
      hasPtx |= entry.kind == FatbinEntry::Ptx;
      hasLto |= entry.kind == FatbinEntry::Lto;
      if (entry.kind != FatbinEntry::Cubin)
        continue;
      Image image{.sm = entry.sm, .stored = payload, .size = payload.size()};
      if (entry.flags & (FatbinEntry::Lz4 | FatbinEntry::Zstd)) {
        image.compression = entry.flags & FatbinEntry::Zstd ? Compression::Zstd : Compression::Lz4;
        image.stored = slice(payload, 0, entry.compressedSize, "a compressed image");
        image.size = entry.unpackedSize;
      }
      add(image);
    }
  }

  uint64_t totalSize = 0;
};

} // namespace

static bool looksLikePtx(Bytes file) {
  std::string_view start = asText(file).substr(0, 4096);
  return start.find(".version ") != start.npos && start.find("\n.target sm_") != start.npos;
}

std::vector<Image> resass::findImages(Bytes file, const std::function<void()> &afterImage) {
  ImageFinder finder;
  finder.afterImage = afterImage;
  if (asText(file).starts_with(archiveMagic))
    finder.scanArchive(file);
  else if (asText(file).starts_with("!<thin>\n"))
    throw InputError("a thin archive holds no code; pass one of its members");
  else if (!finder.scan(file)) {
    finder.hasPtx = looksLikePtx(file);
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

Bytes Image::unpack(std::vector<uint8_t> &storage) const {
  if (compression == Compression::None)
    return stored;
  // Neither format can expand further, so a small file can't make us allocate much.
  uint64_t bestRatio = compression == Compression::Lz4 ? 256 : 1 << 15;
  if (size > stored.size() * bestRatio || stored.size() > LZ4_MAX_INPUT_SIZE)
    throw InputError("corrupt: a compressed image states an impossible size");
  storage.resize(size);
  uint64_t produced =
      compression == Compression::Zstd
          ? ZSTD_decompress(storage.data(), size, stored.data(), stored.size())
          : LZ4_decompress_safe(reinterpret_cast<const char *>(stored.data()),
                                reinterpret_cast<char *>(storage.data()), stored.size(), size);
  if (produced != size)
    throw InputError("corrupt: an image does not decompress to its stated size");
  return storage;
}
