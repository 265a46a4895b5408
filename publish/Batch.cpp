#include "publish/Batch.h"

#include "lifter/flow/Code.h"
#include "lifter/support/OutputFiles.h"
#include "lifter/support/Sha256.h"
#include "lowering/Ptxas.h"
#include "publish/Destination.h"

#include <csignal>
#include <fcntl.h>
#include <filesystem>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace resass;
using namespace resass::publish;

static constexpr int batchFormatVersion = 1;
static constexpr std::array<std::string_view, 4> statusNames = {"pending", "converted", "declined",
                                                                "failed"};

std::string publish::batchStem(Architecture architecture, const std::string &imageSha256,
                               const std::string &symbol) {
  constexpr size_t hashDigits = 12;
  return architecture.name() + "-" + imageSha256.substr(0, hashDigits) + "-" +
         sha256(asBytes(symbol)).substr(0, hashDigits);
}

std::vector<BatchItem> publish::planBatch(const Library &library, const Query &query) {
  std::vector<BatchItem> items;
  std::map<std::string, Architecture> newest;
  std::optional<Architecture> unsupported;
  library.forEachImage(query, [&](const LoadedImage &image) {
    Architecture architecture = image.cubin.architecture;
    std::string hash;
    for (const Function &function : image.cubin.functions) {
      if (!function.isKernel || !library.nameContains(function.name, query.kernel))
        continue;
      if (!architecture.isSupported()) {
        unsupported = architecture;
        return;
      }
      if (hash.empty())
        hash = sha256(image.cubin.bytes());
      items.push_back({function.name, architecture, image.number,
                       batchStem(architecture, hash, function.name)});
      newest[function.name] = std::max(newest[function.name], architecture);
    }
  });
  if (items.empty() && unsupported)
    unsupported->decline();
  if (items.empty())
    throw InputError(query.kernel.empty() ? "there is no kernel"
                                          : "no kernel matches '" + query.kernel + "'");
  std::set<std::string> stems;
  std::erase_if(items, [&](const BatchItem &item) {
    return item.architecture != newest[item.symbol] || !stems.insert(item.stem).second;
  });
  return items;
}

static std::string spellRecord(const nlohmann::ordered_json &record) {
  return record.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

static nlohmann::ordered_json describeItem(const BatchItem &item) {
  nlohmann::ordered_json record = {{"kernel", item.symbol},
                                   {"arch", item.architecture.name()},
                                   {"image", item.image},
                                   {"status", statusNames[static_cast<size_t>(item.status)]}};
  if (item.status == BatchItem::Status::Converted)
    record["cubin"] = item.stem + ".cubin";
  else
    record.update({{"cause", item.cause}, {"message", item.message}});
  return record;
}

/// All that an outcome depends on besides the kernel.
static std::string settingsHash(const ConvertOptions &options) {
  const lowering::CompileOptions &build = options.compilation;
  std::string settings =
      sha256(InputFile("/proc/self/exe").bytes()) + lowering::ptxasVersion(build.ptxas);
  for (std::optional<int> value : {std::optional<int>(options.recovery.threads), build.tileRows,
                                   build.tileKeys, build.stages, build.warpgroups})
    settings += "," + (value ? std::to_string(*value) : "");
  for (const schedule::Schedule &entry : build.entries)
    settings += "," + entry.spelling();
  settings += (build.strict ? ",strict," : ",,") + build.tuning.value_or("");
  return sha256(asBytes(settings));
}

namespace {

/// A child reports through the kernel's outcome file, which it writes last. So what the parent
/// reads after a child is what the next run reads after an interruption.
class BatchRunner {
public:
  explicit BatchRunner(const BatchOptions &options)
      : options(options), folder(options.folder), settings(settingsHash(options.conversion)) {}
  BatchRunner(const BatchRunner &) = delete;

  ~BatchRunner() {
    for (const auto &[child, item] : running) {
      kill(child, SIGKILL);
      waitpid(child, nullptr, 0);
    }
    if (lock >= 0)
      close(lock);
  }

  void run(const Library *library, std::vector<BatchItem> &items) {
    claimFolder();
    std::map<std::pair<const Library *, unsigned>, std::vector<BatchItem *>> pending;
    for (BatchItem &item : items) {
      if (item.status == BatchItem::Status::Failed)
        continue;
      readOutcome(item);
      if (item.status == BatchItem::Status::Failed)
        item.status = BatchItem::Status::Pending;
      if (item.status == BatchItem::Status::Pending)
        pending[{library ? library : item.library.get(), item.image}].push_back(&item);
    }
    options.onProgress();
    for (const auto &[source, own] : pending)
      source.first->forEachImage({.image = source.second}, [&](const LoadedImage &image) {
        for (BatchItem *item : own)
          start(image.cubin, *item);
      });
    while (!running.empty())
      awaitChild();

    nlohmann::ordered_json index = {{"version", batchFormatVersion}};
    for (const BatchItem &item : items)
      index["kernels"].push_back(describeItem(item));
    writeFiles({{folder / "index.json", asBytes(spellRecord(index))}});
  }

private:
  std::string pathOf(const BatchItem &item, const char *suffix) const {
    return folder / (item.stem + suffix);
  }

  std::string settingsFor(const BatchItem &item) const {
    return item.threads ? settings + "," + std::to_string(*item.threads) : settings;
  }

  void claimFolder() {
    std::error_code error;
    std::filesystem::create_directories(folder, error);
    if (error)
      throw InputError("can't create " + options.folder + ": " + error.message());
    checkWritable(folder / "index.json");
    lock = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
      throw InputError("another conversion is writing to " + options.folder);
  }

  /// Leaves the item pending if its outcome is missing, damaged or outdated.
  void readOutcome(BatchItem &item) const try {
    auto record = nlohmann::json::parse(std::ifstream(pathOf(item, ".outcome.json")));
    const auto *name = std::ranges::find(statusNames, record.at("status").get<std::string>());
    if (record.at("version") != batchFormatVersion || record.at("settings") != settingsFor(item) ||
        name == statusNames.end())
      return;
    auto status = static_cast<BatchItem::Status>(name - statusNames.begin());
    if (status == BatchItem::Status::Converted && !Destination(pathOf(item, ".cubin")).exists())
      return;
    item.cause = record.value("cause", "");
    item.message = record.value("message", "");
    item.status = status;
  } catch (const nlohmann::json::exception &) {
    item.status = BatchItem::Status::Pending;
  }

  void start(const Cubin &image, BatchItem &item) {
    while (running.size() >= options.jobs)
      awaitChild();
    std::remove(pathOf(item, ".outcome.json").c_str());
    pid_t parent = getpid(), child = fork();
    if (child < 0)
      throw InputError(std::string("can't start a process: ") + std::strerror(errno));
    if (child > 0) {
      running[child] = &item;
      return;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // The child must never return into the parent's loop.
    try {
      if (getppid() == parent)
        convertItem(image, item);
    } catch (const std::exception &error) {
      std::fprintf(stderr, "resass: error: %s\n", error.what());
      _exit(1);
    }
    _exit(0);
  }

  void convertItem(const Cubin &image, BatchItem item) const {
    const Function &kernel = *std::ranges::find(image.functions, item.symbol, &Function::name);
    auto conclude = [&](BatchItem::Status status, const std::string &cause, std::string message) {
      item.status = status;
      item.cause = cause;
      item.message = std::move(message);
    };
    nlohmann::ordered_json record = {{"version", batchFormatVersion},
                                     {"settings", settingsFor(item)}};
    ConvertOptions conversion = options.conversion;
    if (!conversion.recovery.threads)
      conversion.recovery.threads = item.threads;
    try {
      Destination(pathOf(item, ".cubin")).write(convert(image, kernel, conversion));
      item.status = BatchItem::Status::Converted;
    } catch (const Decline &decline) {
      conclude(BatchItem::Status::Declined, decline.cause, decline.what());
      if (decline.address)
        record.update({{"address", *decline.address},
                       {"instruction", flow::instructionText(flow::archOf(image.architecture),
                                                             kernel, *decline.address)}});
    } catch (const InputError &error) {
      conclude(BatchItem::Status::Failed, "error", error.what());
    } catch (const std::exception &error) {
      conclude(BatchItem::Status::Failed, "internal-error", error.what());
    }
    record.update(describeItem(item));
    writeFiles({{pathOf(item, ".outcome.json"), asBytes(spellRecord(record))}});
  }

  void awaitChild() {
    int status = 0;
    pid_t child = wait(&status);
    if (child < 0 && errno != EINTR)
      throw InputError(std::string("can't wait for a process: ") + std::strerror(errno));
    auto entry = running.extract(child);
    if (!entry)
      return;
    BatchItem &item = *entry.mapped();
    readOutcome(item);
    if (item.status == BatchItem::Status::Pending) {
      item.status = BatchItem::Status::Failed;
      item.cause = WIFSIGNALED(status) ? "killed" : "error";
      item.message = WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "no outcome was written";
    }
    options.onProgress();
  }

  const BatchOptions &options;
  std::filesystem::path folder;
  std::string settings;
  std::map<pid_t, BatchItem *> running;
  int lock = -1;
};

} // namespace

void publish::runBatch(const Library *library, std::vector<BatchItem> &items,
                       const BatchOptions &options) {
  lowering::checkOptions(options.conversion.compilation);
  checkOptions(options.conversion.recovery);
  BatchRunner(options).run(library, items);
}
