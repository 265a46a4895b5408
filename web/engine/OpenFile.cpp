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

OpenFile::OpenFile(uint32_t handle, uint64_t size) : handle(handle), size(size) {
  if (size == 0)
    throw InputError("the file is empty");
  places = locateImages({this, 0, size});
}

void OpenFile::read(uint64_t offset, std::span<uint8_t> into) const {
  constexpr uint64_t pageBytes = 1 << 16;
  auto fetch = [&](std::span<uint8_t> bytes) {
    if (resass_host_read(handle, static_cast<double>(offset), bytes.data(), bytes.size()))
      return;
    page.clear();
    throw InputError("can't read the file; it may have changed since it was opened");
  };
  if (into.size() >= pageBytes)
    return fetch(into);
  if (offset < pageOffset || offset + into.size() > pageOffset + page.size()) {
    page.resize(std::min(pageBytes, size - offset));
    pageOffset = offset;
    fetch(page);
  }
  std::copy_n(page.data() + (offset - pageOffset), into.size(), into.data());
}

const ImagePlace &OpenFile::placeOf(unsigned number) const {
  if (number < 1 || number > places.size())
    throw InputError("there is no image " + std::to_string(number));
  return places[number - 1];
}

Image OpenFile::readWhole(const ImagePlace &place, std::vector<uint8_t> &buffer) const {
  limits::check(place.stored.size, limits::imageBytes, "the size of an image");
  buffer.resize(place.stored.size);
  read(place.stored.offset, buffer);
  Image image = place.image;
  image.stored = buffer;
  return image;
}

LoadedImage OpenFile::outline(unsigned number, std::vector<uint8_t> &buffer) const {
  const ImagePlace &place = placeOf(number);
  if (place.image.compression != Compression::None)
    return LoadedImage(readWhole(place, buffer));
  elf::readTables(place.stored, buffer);
  Image image = place.image;
  image.stored = buffer;
  return LoadedImage(image);
}

std::shared_ptr<const LoadedImage> OpenFile::load(unsigned number) const {
  struct Owned {
    std::vector<uint8_t> buffer;
    std::optional<LoadedImage> image;
  };
  auto owned = std::make_shared<Owned>();
  return {owned, &owned->image.emplace(readWhole(placeOf(number), owned->buffer))};
}
