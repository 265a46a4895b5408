// A batch of the kernels that a program launched under `resass-exec --record`.

#include "passes/recovery/Recover.h"
#include "publish/Batch.h"
#include "runtime/exec/Recording.h"
#include "support/Sha256.h"

#include <filesystem>
#include <set>

using namespace resass;
using namespace resass::publish;

namespace {
struct RecordedImage {
  /// Null if the file is missing or damaged, and `problem` then says how.
  std::shared_ptr<const Library> library;
  std::string problem;
  Architecture architecture;
  std::set<std::string> kernels;
};
} // namespace

static RecordedImage openRecordedImage(const std::string &folder, const std::string &hash) {
  std::string path = exec::Recording::imagePath(folder, hash);
  RecordedImage image;
  try {
    auto library = std::make_shared<const Library>(path);
    if (sha256(library->bytes()) != hash)
      throw InputError("it is damaged; record again");
    Cubin cubin(library->bytes());
    image = {library, "", cubin.architecture};
    for (const Function &function : cubin.functions)
      image.kernels.insert(function.name);
  } catch (const InputError &error) {
    image.problem = path + ": " + error.what();
  }
  return image;
}

static std::optional<BlockShape> recordedBlock(const exec::RecordedKernel &kernel) {
  auto [x, y, z] = kernel.usualBlock();
  BlockShape block{x, y};
  return z == 1 && block.isWhole() ? std::optional(block) : std::nullopt;
}

std::vector<BatchItem> publish::planRecorded(const std::string &folder, const Query &query,
                                             const Library::Demangler &demangle) {
  if (!std::filesystem::exists(exec::Recording::pathIn(folder)))
    throw InputError(folder + " is a folder without a record of resass-exec --record");
  if (query.image)
    throw InputError("--image takes a file, not a recording");
  std::map<std::string, RecordedImage> images;
  std::vector<BatchItem> items;
  std::optional<Architecture> unsupported;
  for (const exec::RecordedKernel &kernel : exec::Recording::read(folder).kernels) {
    auto isNamed = [&](const std::string &name) { return name.find(query.kernel) != name.npos; };
    if (kernel.imageSha256.empty() || !(isNamed(kernel.symbol) || isNamed(demangle(kernel.symbol))))
      continue;
    if (!images.contains(kernel.imageSha256))
      images[kernel.imageSha256] = openRecordedImage(folder, kernel.imageSha256);
    const RecordedImage &image = images[kernel.imageSha256];
    if (image.library && query.architecture && query.architecture->sm != image.architecture.sm)
      continue;
    if (image.library && !image.architecture.isConvertible()) {
      unsupported = image.architecture;
      continue;
    }
    BatchItem &item = items.emplace_back(
        BatchItem{kernel.symbol, image.architecture, 1,
                  batchStem(image.architecture, kernel.imageSha256, kernel.symbol), image.library,
                  recordedBlock(kernel)});
    if (!image.kernels.contains(kernel.symbol)) {
      item.library = nullptr;
      item.conclude(BatchItem::Status::Failed, "error",
                    image.library ? "its image lacks the kernel" : image.problem);
    }
  }
  if (items.empty() && unsupported)
    unsupported->decline();
  if (items.empty())
    throw InputError("the recording in " + folder + " has no kernel" +
                     (query.kernel.empty() ? "" : " that matches '" + query.kernel + "'"));
  return items;
}
