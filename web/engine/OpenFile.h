#pragma once

#include "lifter/container/Library.h"
#include "lifter/container/Slices.h"

namespace resass::web {

/// A file of the user's, of which only the parts in use are read.
class OpenFile : public Source {
public:
  /// Throws as `findImages` does.
  OpenFile(uint32_t handle, uint64_t size);
  OpenFile(const OpenFile &) = delete;

  void read(uint64_t offset, std::span<uint8_t> into) const override;

  size_t imageCount() const { return places.size(); }
  /// An image to learn its functions from. It may lack their code, and refers to `buffer`.
  LoadedImage outline(unsigned number, std::vector<uint8_t> &buffer) const;
  std::shared_ptr<const LoadedImage> load(unsigned number) const;

private:
  const ImagePlace &placeOf(unsigned number) const;
  Image readWhole(const ImagePlace &place, std::vector<uint8_t> &buffer) const;

  uint32_t handle;
  uint64_t size;
  /// Each read is a message to the browser, so small ones share this.
  mutable std::vector<uint8_t> page;
  mutable uint64_t pageOffset = 0;
  std::vector<ImagePlace> places;
};

} // namespace resass::web
