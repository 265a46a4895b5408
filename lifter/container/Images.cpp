#include "lifter/container/Images.h"

#include "lifter/container/Archive.h"
#include "lifter/container/Arrays.h"
#include "lifter/container/Decompress.h"
#include "lifter/container/Fatbin.h"
#include "lifter/container/Limits.h"

#include <charconv>

using namespace resass;

namespace {
class ImageFinder {
public:
  /// Returns false if `bytes` is of no kind that can hold images.
  bool scan(Extent bytes) {
    std::string magic = bytes.head(fatbin::magic.size());
    if (magic == fatbin::magic)
      scanFatbins(bytes);
    else if (elf::hasMagic(asBytes(magic)))
      scanElf(bytes);
    else
      return false;
    return true;
  }

  bool scanPtx(Extent bytes) {
    constexpr std::string_view directive = "\n.target sm_";
    std::string start = bytes.head(4096);
    size_t target = start.find(directive);
    if (start.find(".version ") == start.npos || target == start.npos)
      return false;
    Image image{.size = bytes.size, .kind = CodeKind::Ptx};
    const char *digits = start.data() + target + directive.size();
    char next = *std::from_chars(digits, start.data() + start.size(), image.sm).ptr;
    image.suffix = next == 'a' || next == 'f' ? next : '\0';
    add({image, bytes, bytes, bytes});
    return true;
  }

  std::function<void()> afterImage;
  std::vector<ImagePlace> places;

private:
  void add(ImagePlace place) {
    limits::check(place.image.size, limits::imageBytes, "the size of an image");
    limits::check(totalSize += place.image.size, limits::totalImageBytes, "the size of all images");
    limits::check(places.size() + 1, limits::images, "the number of images");
    place.origin = origin;
    places.push_back(place);
    if (afterImage)
      afterImage();
  }

  void scanElf(Extent bytes) {
    if (bytes.load<elf::Header>(0, "the ELF header").machine == elf::cudaMachine)
      return add({{.size = bytes.size}, bytes, bytes, bytes});
    std::vector<Extent> linked, relocatable, data;
    constexpr uint64_t loadedFlag = 2;
    uint64_t searched = 0;
    elf::forEachSection(bytes, [&](const auto &section, std::string_view title, Extent contents) {
      if (title == ".nv_fatbin")
        linked.push_back(contents);
      else if (title == "__nv_relfatbin")
        relocatable.push_back(contents);
      else if (section.type == elf::ProgramBits &&
               (section.flags & (loadedFlag | elf::executableFlag)) == loadedFlag)
        data.push_back(contents);
      else
        return;
      searched += contents.size;
      if (searched > bytes.size)
        throw InputError("corrupt: the file's sections overlap");
    });
    size_t before = places.size();
    for (Extent section : linked)
      scanFatbins(section);
    if (std::ranges::any_of(std::span(places).subspan(before), [](const ImagePlace &place) {
          return place.image.kind == CodeKind::Cubin;
        }))
      origin = ImagePlace::Origin::LinkerInput;
    for (Extent section : relocatable)
      scanFatbins(section);
    origin = ImagePlace::Origin::Array;
    for (Extent section : data)
      arrays.scan(section, [&](Extent array) { scan(array); }, afterImage);
    origin = ImagePlace::Origin::Plain;
  }

  /// A linker concatenates fatbins, with zeros between them for alignment.
  void scanFatbins(Extent bytes) {
    for (uint64_t offset = 0; offset < bytes.size;) {
      std::string start = bytes.slice(offset, bytes.size - offset, "a fatbin").head(256);
      if (start[0] == 0) {
        offset += std::min(start.find_first_not_of('\0'), start.size());
        continue;
      }
      auto header = bytes.load<fatbin::Header>(offset, "a fatbin header");
      if (!start.starts_with(fatbin::magic) || header.headerSize < sizeof(header))
        throw InputError("corrupt: a fatbin has a bad header");
      Extent entries = bytes.slice(offset + header.headerSize, header.size, "a fatbin");
      Extent module = bytes.slice(offset, header.headerSize + header.size, "a fatbin");
      scanEntries(entries, module);
      offset += module.size;
    }
  }

  void scanEntries(Extent bytes, Extent module) {
    using enum fatbin::Entry::Kind;
    using enum fatbin::Entry::Flag;
    for (uint64_t offset = 0; offset < bytes.size;) {
      auto entry = bytes.load<fatbin::Entry>(offset, "a fatbin entry");
      if (entry.headerSize < sizeof(entry))
        throw InputError("corrupt: a fatbin entry has a bad header");
      Extent payload = bytes.slice(offset + entry.headerSize, entry.size, "a fatbin entry");
      Extent whole = bytes.slice(offset, entry.headerSize + entry.size, "a fatbin entry");
      offset += whole.size;
      if (entry.kind != Cubin && entry.kind != Ptx && entry.kind != Lto)
        continue;
      Image image{.sm = entry.sm, .size = payload.size};
      if (entry.kind != Cubin)
        image.kind = entry.kind == Ptx ? CodeKind::Ptx : CodeKind::Lto;
      if (entry.flags & (Specific | Family))
        image.suffix = entry.flags & Specific ? 'a' : 'f';
      if (entry.flags & (Lz4 | Zstd)) {
        image.compression = entry.flags & Zstd ? Compression::Zstd : Compression::Lz4;
        payload = payload.slice(0, entry.compressedSize, "a compressed image");
        image.size = entry.unpackedSize;
      }
      add({image, payload, whole, module});
    }
  }

  ArrayFinder arrays;
  uint64_t totalSize = 0;
  ImagePlace::Origin origin = ImagePlace::Origin::Plain;
};
} // namespace

std::vector<ImagePlace> resass::locateEntries(Extent file,
                                              const std::function<void()> &afterImage) {
  std::string start = file.head(ar::magic.size());
  ImageFinder finder;
  finder.afterImage = afterImage;
  if (start == ar::magic)
    ar::forEachMember(file, [&](const auto &member) { finder.scan(member.contents); });
  else if (start == "!<thin>\n")
    throw InputError("a thin archive holds no code; pass one of its members");
  else if (!finder.scan(file) && !finder.scanPtx(file))
    throw InputError("not a cubin, a fatbin, or a host object, archive, library or executable");
  // cuobjdump doesn't see arrays, and the other images keep the numbers that it gives them.
  std::ranges::stable_partition(finder.places, [](const ImagePlace &place) {
    return place.origin != ImagePlace::Origin::Array;
  });
  std::array<unsigned, 3> counts{};
  for (ImagePlace &place : finder.places)
    if (place.image.kind != CodeKind::Cubin || place.origin != ImagePlace::Origin::LinkerInput)
      place.image.number = ++counts[static_cast<size_t>(place.image.kind)];
  return std::move(finder.places);
}

std::vector<ImagePlace> resass::locateImages(Extent file, const std::function<void()> &afterImage) {
  std::vector<ImagePlace> places = locateEntries(file, afterImage);
  bool hasPtx = false, hasLto = false;
  std::erase_if(places, [&](const ImagePlace &place) {
    hasPtx |= place.image.kind == CodeKind::Ptx;
    hasLto |= place.image.kind == CodeKind::Lto;
    return place.image.kind != CodeKind::Cubin || !place.image.number;
  });
  if (!places.empty())
    return places;
  if (!hasPtx && !hasLto)
    throw InputError("the file holds no CUDA code");
  std::string kinds = !hasLto ? "PTX" : hasPtx ? "PTX and LTO" : "LTO";
  throw Decline("no-machine-code", "The file holds only " + kinds +
                                       " code, and resass reads machine code (SASS): compile it "
                                       "for a real architecture such as sm_90.");
}

static std::vector<Image> viewImages(decltype(locateImages) locate, Bytes file,
                                     const std::function<void()> &afterImage) {
  MemorySource source(file);
  std::vector<Image> images;
  for (const ImagePlace &place : locate({&source, 0, file.size()}, afterImage))
    if (place.image.number)
      images.emplace_back(place.image).stored =
          file.subspan(place.stored.offset, place.stored.size);
  return images;
}

std::vector<Image> resass::findImages(Bytes file, const std::function<void()> &afterImage) {
  return viewImages(locateImages, file, afterImage);
}

std::vector<Image> resass::findEntries(Bytes file, const std::function<void()> &afterImage) {
  return viewImages(locateEntries, file, afterImage);
}

std::string Image::architectureName() const {
  constexpr std::array prefixes = {"sm_", "compute_", "lto_"};
  return prefixes[static_cast<size_t>(kind)] + std::to_string(sm) +
         std::string(suffix ? 1 : 0, suffix);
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

std::string Image::text() const {
  std::vector<uint8_t> storage;
  std::string_view padded = asText(unpack(storage));
  return std::string(padded.substr(0, padded.find('\0')));
}
