#include "web/engine/OpenFile.h"

#include "lifter/container/Decompress.h"
#include "lifter/container/Limits.h"
#include "web/engine/Host.h"

using namespace resass;
using resass::web::OpenFile;

bool resass::decompress(Compression compression, Bytes stored, std::span<uint8_t> into) {
  return resass_host_decompress(compression == Compression::Zstd, stored.data(), stored.size(),
                                into.data(), into.size());
}

/// Each read is a message to the browser, so small ones share this.
static struct {
  const OpenFile *file = nullptr;
  uint64_t offset = 0;
  std::vector<uint8_t> bytes;
} page;

OpenFile::OpenFile(uint32_t handle, uint64_t size) : handle(handle), size(size) {
  if (size == 0)
    throw InputError("the file is empty");
  page.file = nullptr;
  places = locateEntries({this, 0, size});
  std::erase_if(places, [](const ImagePlace &place) {
    return !place.image.number || place.image.kind == CodeKind::Lto;
  });
  // This says why there is nothing to compare.
  if (places.empty())
    locateImages({this, 0, size});
  auto ptx = std::ranges::stable_partition(
      places, [](const ImagePlace &place) { return place.image.kind == CodeKind::Cubin; });
  imageCount = places.size() - ptx.size();
}

void OpenFile::read(uint64_t offset, std::span<uint8_t> into) const {
  constexpr uint64_t pageBytes = 1 << 16;
  auto fetch = [&](std::span<uint8_t> bytes) {
    if (!resass_host_read(handle, static_cast<double>(offset), bytes.data(), bytes.size()))
      throw InputError("can't read the file; if it has changed since it was opened, drop it again");
  };
  if (into.size() >= pageBytes)
    return fetch(into);
  if (page.file != this || offset < page.offset ||
      offset + into.size() > page.offset + page.bytes.size()) {
    page.file = nullptr;
    page.bytes.resize(std::min(pageBytes, size - offset));
    fetch(page.bytes);
    page.file = this;
    page.offset = offset;
  }
  std::copy_n(page.bytes.data() + (offset - page.offset), into.size(), into.data());
}

const ImagePlace &OpenFile::placeOf(unsigned part) const {
  if (part < 1 || part > places.size())
    throw InputError("there is no image " + std::to_string(part));
  return places[part - 1];
}

Image OpenFile::readWhole(const ImagePlace &place, std::vector<uint8_t> &buffer) const {
  limits::check(place.stored.size, limits::imageBytes, "the size of an image");
  buffer.resize(place.stored.size);
  read(place.stored.offset, buffer);
  Image image = place.image;
  image.stored = buffer;
  return image;
}

const OpenFile::Listing &OpenFile::list(unsigned part) {
  if (auto known = listings.find(part); known != listings.end())
    return known->second;
  const ImagePlace &place = placeOf(part);
  OpenFiles unused;
  OpenBuild build(unused);
  Listing listing;
  if (place.image.kind == CodeKind::Ptx) {
    build.addPtx(readPtx(place.image.number), place.image.number, handle);
  } else {
    // Clearing a new one would take longer than reading the tables.
    static std::vector<uint8_t> buffer;
    Image image = place.image;
    if (image.compression == Compression::None) {
      elf::readTables(place.stored, buffer);
      image.stored = buffer;
    } else {
      image = readWhole(place, buffer);
    }
    LoadedImage outline(image);
    build.addImage(outline, handle);
    for (const Function &function : outline.cubin.functions)
      listing.instructions.push_back(function.instructionCount());
  }
  listing.entries = std::move(build.entries);
  listing.instructions.resize(listing.entries.size());
  return listings[part] = std::move(listing);
}

const diff::Entry &OpenFile::entry(unsigned part, uint32_t index) {
  const std::vector<diff::Entry> &entries = list(part).entries;
  if (index >= entries.size())
    throw InputError("the image has no such function");
  return entries[index];
}

std::shared_ptr<const LoadedImage> OpenFile::readImage(unsigned number) const {
  struct Owned {
    std::vector<uint8_t> buffer;
    std::optional<LoadedImage> image;
  };
  auto owned = std::make_shared<Owned>();
  return {owned, &owned->image.emplace(readWhole(placeOf(number), owned->buffer))};
}

std::string OpenFile::readPtx(unsigned number) const {
  std::vector<uint8_t> buffer;
  return readWhole(placeOf(imageCount + number), buffer).text();
}

OpenFile &web::OpenFiles::get(uint32_t handle) {
  auto found = find(handle);
  if (found == end())
    throw InputError("the file is not open");
  return found->second;
}
