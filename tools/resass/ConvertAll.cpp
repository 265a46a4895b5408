#include "tools/resass/ConvertAll.h"

#include "tools/resass/ProgressBar.h"

#include <filesystem>
#include <map>

using namespace resass;
using namespace resass::cli;
using publish::BatchItem;

int cli::convertAll(Input &input, publish::BatchOptions options) {
  Query query = input.query();
  std::error_code ignored;
  bool isRecording = std::filesystem::is_directory(input.path, ignored);
  std::vector<BatchItem> items =
      isRecording ? publish::planRecorded(input.path, query, Input::demangle)
                  : input.reading([&] { return publish::planBatch(input.library(), query); });
  ProgressBar bar("kernels");
  options.onProgress = [&] {
    size_t pending = std::ranges::count(items, BatchItem::Status::Pending, &BatchItem::status);
    bar.update(items.size() - pending, items.size());
  };
  publish::runBatch(isRecording ? nullptr : &input.library(), items, options);

  using enum BatchItem::Status;
  std::map<std::pair<BatchItem::Status, std::string>, size_t> counts = {{{Converted, ""}, 0}};
  for (const BatchItem &item : items) {
    ++counts[{item.status, item.status == Converted ? "" : item.cause}];
    if (item.status == Failed)
      std::fprintf(stderr, "resass: %s failed: %s\n", item.stem.c_str(), item.message.c_str());
  }
  std::printf("kernels  outcome\n");
  for (const auto &[outcome, count] : counts)
    std::printf("%7zu  %s%s\n", count,
                outcome.first == Converted  ? "converted"
                : outcome.first == Declined ? "declined: "
                                            : "failed: ",
                outcome.second.c_str());
  std::printf("index.json in %s says which is which.\n", options.folder.c_str());
  auto any = [&](BatchItem::Status status) {
    return std::ranges::count(items, status, &BatchItem::status) > 0;
  };
  if (any(Declined))
    std::printf("%s\n", recompileHint);
  return any(Failed) ? 1 : any(Converted) ? 0 : 3;
}
