#include "tools/resass/ConvertAll.h"

#include <chrono>
#include <filesystem>
#include <map>
#include <unistd.h>

using namespace resass;
using namespace resass::cli;
using publish::BatchItem;

namespace {
/// A terminal gets one line that is redrawn, and a log a line for each twentieth of the work.
class ProgressBar {
public:
  explicit ProgressBar(const std::vector<BatchItem> &items) : items(items) {}

  void update() {
    size_t total = items.size();
    size_t done = total - std::ranges::count(items, BatchItem::Status::Pending, &BatchItem::status);
    if (!kept) {
      kept = done;
      if (done)
        std::fprintf(stderr, "resuming: %zu of %zu kernels are done\n", done, total);
    }
    size_t filled = cells * done / total;
    if (std::exchange(shown, filled) == filled && !isTerminal)
      return;
    std::string bar = std::string(filled, '#') + std::string(cells - filled, '.'), left;
    std::chrono::duration<double> spent = std::chrono::steady_clock::now() - begin;
    if (done > *kept && done < total) {
      auto seconds = static_cast<size_t>(spent.count()) * (total - done) / (done - *kept);
      left = ", about " + std::to_string(seconds / 60 + 1) + " min left";
    }
    std::fprintf(stderr, "%s[%s] %zu of %zu%s%s", isTerminal ? "\r\033[K" : "", bar.c_str(), done,
                 total, left.c_str(), isTerminal && done < total ? "" : "\n");
  }

private:
  static constexpr size_t cells = 20;
  const std::vector<BatchItem> &items;
  bool isTerminal = isatty(STDERR_FILENO);
  std::chrono::steady_clock::time_point begin = std::chrono::steady_clock::now();
  std::optional<size_t> kept, shown;
};
} // namespace

int cli::convertAll(Input &input, publish::BatchOptions options) {
  Query query = input.query();
  std::error_code ignored;
  bool isRecording = std::filesystem::is_directory(input.path, ignored);
  std::vector<BatchItem> items =
      isRecording ? publish::planRecorded(input.path, query, Input::demangle)
                  : input.reading([&] { return publish::planBatch(input.library(), query); });
  ProgressBar bar(items);
  options.onProgress = [&] { bar.update(); };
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
