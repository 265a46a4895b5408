#include "publish/Outcomes.h"

#include "publish/Destination.h"
#include "support/JsonField.h"
#include "support/OutputFiles.h"

using namespace resass;
using namespace resass::publish;

static constexpr unsigned batchFormatVersion = 1;
static constexpr const char *outcomeSuffix = ".outcome.json";
static constexpr std::array<std::string_view, 4> statusNames = {"pending", "converted", "declined",
                                                                "failed"};

static void writeRecord(const std::string &path, const json::Json &record) {
  std::string text = record.dump(2, ' ', false, json::Json::error_handler_t::replace) + "\n";
  writeFiles({{path, asBytes(text)}});
}

static json::Json describeItem(const BatchItem &item) {
  json::Json record = {{"kernel", item.symbol},
                       {"arch", item.architecture.name()},
                       {"image", item.image},
                       {"status", statusNames[static_cast<size_t>(item.status)]}};
  if (item.status == BatchItem::Status::Converted)
    record["cubin"] = item.stem + ".cubin";
  else
    record.update({{"cause", item.cause}, {"message", item.message}});
  return record;
}

namespace {
struct StoredOutcome {
  BatchItem item;
  std::string settings;
  /// Whether it says that the kernel was converted, and the files are not those that were written.
  bool isDamaged = false;
};
} // namespace

/// Nothing if the outcome's own file is missing or damaged.
static std::optional<StoredOutcome> loadOutcome(const std::filesystem::path &folder,
                                                const std::string &stem) try {
  std::string path = folder / stem;
  json::Json document = json::parse(asText(InputFile(path + outcomeSuffix).bytes()));
  json::Field record{document, ""};
  const auto *name = std::ranges::find(statusNames, record["status"].text());
  std::optional architecture = Architecture::parse(record["arch"].text());
  if (record["version"].number() != batchFormatVersion || name == statusNames.end() ||
      !architecture)
    return std::nullopt;
  StoredOutcome stored{{record["kernel"].text(), *architecture, record["image"].number(), stem},
                       record["settings"].text()};
  stored.item.status = static_cast<BatchItem::Status>(name - statusNames.begin());
  stored.item.cause = record.optionalText("cause");
  stored.item.message = record.optionalText("message");
  if (stored.item.status == BatchItem::Status::Converted) {
    std::optional seal = sealOfConversion(path + ".cubin");
    std::optional expected = record.find("receipt_sha256");
    stored.isDamaged = !seal || (expected && expected->text() != *seal);
  }
  return stored;
} catch (const InputError &) {
  return std::nullopt;
}

std::string Outcomes::settingsFor(const BatchItem &item) const {
  return item.block ? settings + "," + item.block->spelling() : settings;
}

void Outcomes::read(BatchItem &item) const {
  std::optional stored = loadOutcome(folder, item.stem);
  if (!stored || stored->settings != settingsFor(item) || stored->isDamaged)
    return;
  item.status = stored->item.status;
  item.cause = stored->item.cause;
  item.message = stored->item.message;
}

void Outcomes::write(const BatchItem &item, const Decline *decline) const {
  json::Json record = {{"version", batchFormatVersion}, {"settings", settingsFor(item)}};
  if (decline && decline->address)
    record.update({{"address", *decline->address}, {"instruction", decline->instruction}});
  record.update(describeItem(item));
  if (item.status == BatchItem::Status::Converted)
    record["receipt_sha256"] = sealOfConversion(cubinPath(item)).value_or("");
  writeRecord(folder / (item.stem + outcomeSuffix), record);
}

void Outcomes::writeIndex(const std::vector<BatchItem> &items) const {
  std::set<std::string> others;
  std::error_code error;
  for (const auto &entry : std::filesystem::directory_iterator(folder, error))
    if (std::string name = entry.path().filename(); name.ends_with(outcomeSuffix))
      others.insert(name.substr(0, name.size() - std::strlen(outcomeSuffix)));
  if (error)
    throw InputError("can't read " + folder.string() + ": " + error.message());

  json::Json index = {{"version", batchFormatVersion}};
  for (const BatchItem &item : items) {
    index["kernels"].push_back(describeItem(item));
    others.erase(item.stem);
  }
  for (const std::string &stem : others) {
    std::optional stored = loadOutcome(folder, stem);
    if (!stored)
      continue;
    if (stored->isDamaged)
      stored->item.conclude(BatchItem::Status::Failed, "damaged",
                            "its files are missing or damaged; convert it again");
    index["kernels"].push_back(describeItem(stored->item));
  }
  writeRecord(indexPath(), index);
}
