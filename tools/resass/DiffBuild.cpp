#include "tools/resass/DiffBuild.h"

using namespace resass;
using namespace resass::cli;

FileBuild::FileBuild(Input &input, const Query &query) {
  input.reading([&] { list(input.path, query); });
}

void FileBuild::list(const std::string &path, const Query &query) {
  Bytes bytes = file.emplace(path).bytes();
  bool isWhole = !query.architecture && !query.image, hasCubins = false;
  for (const Image &image : findEntries(bytes, [&] { file->releasePages(); })) {
    images[{image.kind, image.number}] = image;
    hasCubins |= image.kind == CodeKind::Cubin;
    if (image.kind == CodeKind::Ptx && isWhole)
      addPtx(image.text(), image.number);
  }
  if (!hasCubins && !entries.empty() && query.kernel.empty())
    return;
  Library library(bytes, Input::demangle);
  library.forEachImage(query, [&](const LoadedImage &image) {
    addImage(image);
    file->releasePages();
  });
  if (entries.empty())
    throw InputError("the file holds no kernel");
  if (!query.kernel.empty())
    chosenName = library.selectFunction(query).function->name;
}

std::shared_ptr<const LoadedImage> FileBuild::readImage(unsigned, unsigned number) {
  file->releasePages();
  return std::make_shared<LoadedImage>(images.at({CodeKind::Cubin, number}));
}

std::string FileBuild::readPtx(unsigned, unsigned number) {
  return images.at({CodeKind::Ptx, number}).text();
}
