#include "publish/Batch.h"

#include "lifter/flow/Code.h"
#include "lowering/ptxas/Ptxas.h"
#include "publish/Destination.h"
#include "publish/Outcomes.h"
#include "support/OutputFiles.h"
#include "support/Sha256.h"
#include "support/Workers.h"

#include <map>
#include <set>

using namespace resass;
using namespace resass::publish;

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
      if (!architecture.isConvertible()) {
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

/// All that an outcome depends on besides the kernel.
static std::string settingsHash(const ConvertOptions &options) {
  const lowering::CompileOptions &build = options.compilation;
  std::string settings =
      sha256(InputFile("/proc/self/exe").bytes()) + lowering::ptxasVersion(build.ptxas);
  settings += "," + (options.recovery.block ? options.recovery.block->spelling() : "");
  for (std::optional<int> value : {build.tileRows, build.tileKeys, build.stages, build.warpgroups})
    settings += "," + (value ? std::to_string(*value) : "");
  for (const schedule::Schedule &entry : build.entries)
    settings += "," + entry.spelling();
  settings += (build.strict ? ",strict," : ",,") + build.tuning.value_or("");
  return sha256(asBytes(settings));
}

/// Runs in a child, which reports through the kernel's outcome file and writes that last. So what
/// the parent reads after a child is what the next run reads after an interruption.
static void convertItem(const Cubin &image, BatchItem item, ConvertOptions options,
                        const Outcomes &outcomes) {
  const Function &kernel = *std::ranges::find(image.functions, item.symbol, &Function::name);
  if (!options.recovery.block)
    options.recovery.block = item.block;
  try {
    Destination(outcomes.cubinPath(item)).write(convert(image, kernel, options));
    item.status = BatchItem::Status::Converted;
  } catch (Decline &decline) {
    item.conclude(BatchItem::Status::Declined, decline.cause, decline.what());
    flow::addInstructionText(image, kernel, decline);
    return outcomes.write(item, &decline);
  } catch (const InputError &error) {
    item.conclude(BatchItem::Status::Failed, "error", error.what());
  } catch (const std::exception &error) {
    item.conclude(BatchItem::Status::Failed, "internal-error", error.what());
  }
  outcomes.write(item);
}

static void collectItem(BatchItem &item, const std::optional<Workers::Failure> &failure,
                        const Outcomes &outcomes) {
  if (!failure)
    outcomes.read(item);
  if (item.status != BatchItem::Status::Pending)
    return;
  item.conclude(BatchItem::Status::Failed, failure && failure->wasKilled ? "killed" : "error",
                failure ? failure->message : "its files were changed as they were written");
  outcomes.write(item);
}

void publish::runBatch(const Library *library, std::vector<BatchItem> &items,
                       const BatchOptions &options) {
  lowering::checkOptions(options.conversion.compilation);
  Outcomes outcomes(options.folder, settingsHash(options.conversion));
  ClaimedFolder claim(options.folder, "conversion");
  checkWritable(outcomes.indexPath());

  std::map<std::pair<const Library *, unsigned>, std::vector<BatchItem *>> pending;
  for (BatchItem &item : items) {
    if (item.status == BatchItem::Status::Failed)
      continue;
    outcomes.read(item);
    if (item.status == BatchItem::Status::Failed)
      item.status = BatchItem::Status::Pending;
    if (item.status == BatchItem::Status::Pending)
      pending[{library ? library : item.library.get(), item.image}].push_back(&item);
  }
  options.onProgress();
  Workers workers(options.jobs);
  for (const auto &[source, own] : pending)
    source.first->forEachImage({.image = source.second}, [&](const LoadedImage &image) {
      for (BatchItem *item : own)
        workers.start([&] { convertItem(image.cubin, *item, options.conversion, outcomes); },
                      [&outcomes, &options, item](const auto &failure) {
                        collectItem(*item, failure, outcomes);
                        options.onProgress();
                      });
    });
  workers.finish();
  outcomes.writeIndex(items);
}
