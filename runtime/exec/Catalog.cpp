#include "runtime/exec/Catalog.h"

#include "runtime/exec/Trust.h"
#include "support/Bytes.h"
#include "support/Sha256.h"

#include <algorithm>
#include <filesystem>
#include <set>

using namespace resass;
using namespace resass::exec;

static constexpr std::string_view receiptSuffix = ".receipt.json";

std::string Conversion::readCubin() const {
  std::string cubin = readTrustedFile(cubinPath);
  if (sha256(asBytes(cubin)) != sidecar.cubinSha256)
    throw InputError(cubinPath + " is damaged, or is not the cubin that its sidecar describes");
  return cubin;
}

std::variant<sidecar::Arguments, sidecar::Outputs> Conversion::readOutputs() const {
  std::string path = cubinPath + std::string(receiptSuffix), text = readTrustedFile(path);
  if (auto arguments = naming(path, [&] { return sidecar::argumentsInReceipt(text, sidecar); }))
    return std::move(*arguments);
  if (auto outputs = naming(path, [&] { return sidecar::outputsInReceipt(text, sidecar); }))
    return std::move(*outputs);
  throw InputError(path + " doesn't say where the kernel's outputs are");
}

/// A cubin with neither sidecar nor receipt is no conversion.
static std::set<std::string> findCubinPaths(const std::string &folder) try {
  std::set<std::string> paths;
  for (const std::filesystem::path &path : std::filesystem::directory_iterator(folder))
    for (std::string_view suffix : {sidecar::fileSuffix, receiptSuffix})
      if (const std::string &name = path.native(); name.ends_with(suffix))
        paths.insert(name.substr(0, name.size() - suffix.size()));
  return paths;
} catch (const std::filesystem::filesystem_error &error) {
  throw InputError("can't read " + folder + ": " + error.code().message());
}

Catalog::Catalog(const std::string &folder) {
  checkTrustedFolder(folder);
  for (const std::string &cubinPath : findCubinPaths(folder)) {
    try {
      std::string path = cubinPath + std::string(sidecar::fileSuffix), text = readTrustedFile(path);
      Conversion &conversion = conversions.emplace_back(
          Conversion{cubinPath, naming(path, [&] { return sidecar::fromJson(text); }), false});
      conversion.readCubin();
      conversion.isWhole = true;
    } catch (const InputError &error) {
      problems.emplace_back(error.what());
    }
  }
  std::ranges::stable_partition(conversions, &Conversion::isWhole);
}

template <typename Matches>
static const Conversion *firstWhose(const std::vector<Conversion> &conversions, Matches matches) {
  for (const Conversion &conversion : conversions)
    if (matches(conversion.sidecar.original))
      return &conversion;
  return nullptr;
}

const Conversion *Catalog::find(const std::string &codeSha256, const std::string &constantsSha256,
                                uint32_t paramBytes) const {
  return firstWhose(conversions, [&](const sidecar::Original &original) {
    return original.hasCode(codeSha256, constantsSha256) && original.paramBytes == paramBytes;
  });
}

bool Catalog::hasParamBytes(uint32_t paramBytes) const {
  return firstWhose(conversions, [&](const sidecar::Original &original) {
    return original.paramBytes == paramBytes;
  });
}

const Conversion *Catalog::findNamesake(const std::string &symbol) const {
  return firstWhose(conversions,
                    [&](const sidecar::Original &original) { return original.symbol == symbol; });
}
