#include "diff/Build.h"

#include <algorithm>

using namespace resass;
using namespace resass::diff;

static Entry entryOf(const LoadedImage &image, const Function &function, unsigned file) {
  return {.name = function.name,
          .target = image.cubin.architecture.name(),
          .architecture = image.cubin.architecture,
          .isKernel = function.isKernel,
          .file = file,
          .image = image.number,
          .index = static_cast<uint32_t>(&function - image.cubin.functions.data())};
}

Code::Code(Selection given, std::shared_ptr<const ImageData> known)
    : selection(std::move(given)), data(std::move(known)) {
  if (!selection.function)
    return;
  entry = entryOf(*selection.image, *selection.function, 0);
  if (!data)
    data = std::make_shared<ImageData>(selection.cubin());
}

void Build::addImage(const LoadedImage &outline, unsigned file) {
  for (const Function &function : outline.cubin.functions)
    entries.push_back(entryOf(outline, function, file));
}

void Build::addPtx(std::string text, unsigned number, unsigned file) {
  PtxModule module(std::move(text));
  Architecture architecture = Architecture::parse(module.target).value_or(Architecture{});
  for (uint32_t index = 0; index < module.functions.size(); ++index) {
    const PtxDeclaration &function = module.declarations[module.functions[index]];
    entries.push_back({std::string(function.name), "compute_" + std::string(module.target),
                       architecture, true, function.isKernel, file, number, index});
  }
}

static size_t bytesOf(const Code &code) {
  return code.module ? code.module->text.size() : code.selection.cubin().bytes().size();
}

Code Build::load(const Entry &entry) {
  constexpr size_t keptBytes = 128 << 20, keptImages = 1024;
  auto known = std::ranges::find_if(loaded, [&](const Code &code) {
    return code.entry.isPtx == entry.isPtx && code.entry.file == entry.file &&
           code.entry.image == entry.image;
  });
  if (known != loaded.end()) {
    loaded.splice(loaded.begin(), loaded, known);
  } else {
    size_t bytes = 0, count = 0;
    loaded.remove_if([&](const Code &code) {
      return (bytes += bytesOf(code)) > keptBytes || ++count > keptImages;
    });
    Code code;
    code.entry = entry;
    if (entry.isPtx) {
      code.module = std::make_shared<PtxModule>(readPtx(entry.file, entry.image));
    } else {
      code.selection.image = readImage(entry.file, entry.image);
      code.data = std::make_shared<ImageData>(code.selection.cubin());
    }
    loaded.push_front(std::move(code));
  }
  Code code = loaded.front();
  code.entry = entry;
  if (entry.index >=
      (code.module ? code.module->functions.size() : code.selection.cubin().functions.size()))
    throw InputError("the file has changed since it was opened");
  if (!code.module)
    code.selection.function = &code.selection.cubin().functions[entry.index];
  return code;
}
