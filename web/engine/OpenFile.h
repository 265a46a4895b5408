#pragma once

#include "diff/Build.h"
#include "lifter/container/Slices.h"

namespace resass::web {

/// A file of the user's, of which only the parts in use are read. Its parts count from 1: the
/// images under their numbers, and then the modules of PTX.
class OpenFile : public Source {
public:
  /// Throws InputError.
  OpenFile(uint32_t handle, uint64_t size);
  OpenFile(const OpenFile &) = delete;

  void read(uint64_t offset, std::span<uint8_t> into) const override;

  size_t partCount() const { return places.size(); }
  unsigned partOf(const diff::Entry &entry) const {
    return entry.isPtx ? imageCount + entry.image : entry.image;
  }

  struct Listing {
    std::vector<diff::Entry> entries;
    /// For each entry. PTX has none.
    std::vector<uint32_t> instructions;
  };
  /// It is read once, and from an image's tables alone.
  const Listing &list(unsigned part);
  const diff::Entry &entry(unsigned part, uint32_t index);

  std::shared_ptr<const LoadedImage> readImage(unsigned number) const;
  std::string readPtx(unsigned number) const;

private:
  const ImagePlace &placeOf(unsigned part) const;
  Image readWhole(const ImagePlace &place, std::vector<uint8_t> &buffer) const;

  uint32_t handle;
  uint64_t size;
  std::vector<ImagePlace> places;
  unsigned imageCount = 0;
  std::map<unsigned, Listing> listings;
};

/// By their handles.
class OpenFiles : public std::map<uint32_t, OpenFile> {
public:
  /// Throws InputError.
  OpenFile &get(uint32_t handle);
};

/// Its entries have handles for their files.
class OpenBuild : public diff::Build {
public:
  explicit OpenBuild(OpenFiles &files) : files(files) {}

private:
  std::shared_ptr<const LoadedImage> readImage(unsigned file, unsigned number) override {
    return files.get(file).readImage(number);
  }
  std::string readPtx(unsigned file, unsigned number) override {
    return files.get(file).readPtx(number);
  }

  OpenFiles &files;
};

} // namespace resass::web
