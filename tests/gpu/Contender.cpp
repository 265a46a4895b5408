#include "tests/gpu/Contender.h"

#include "support/Error.h"
#include "support/Sha256.h"

#include <filesystem>
#include <fstream>
#include <sstream>

namespace resass::gpu {
namespace {

std::string contentsOf(const std::string &path) {
  std::ifstream file(path, std::ios::binary);
  if (!file)
    throw InputError("cannot read " + path);
  return (std::ostringstream() << file.rdbuf()).str();
}

} // namespace

std::string Pairing::label() const {
  std::string name =
      convertedPath.empty() ? "original" : std::filesystem::path(convertedPath).stem().string();
  return forcedEntry ? name + "#" + std::to_string(*forcedEntry) : name;
}

std::vector<Pairing> makePairings(const KernelTraits &traits, const std::string &original,
                                  const std::vector<std::string> &converted, bool eachEntry) {
  size_t colon = std::filesystem::exists(original) ? std::string::npos : original.rfind(':');
  std::string path = original.substr(0, colon), image = contentsOf(path);
  std::string symbol = colon == std::string::npos ? "" : original.substr(colon + 1);
  if (converted.empty()) {
    if (symbol.empty())
      throw InputError("without a converted cubin, give the original as PATH:SYMBOL");
    return {{traits, path, symbol}};
  }

  std::string hash = sha256({reinterpret_cast<const uint8_t *>(image.data()), image.size()});
  std::vector<Pairing> pairings;
  for (const std::string &cubin : converted) {
    sidecar::Sidecar sidecar = examineConversion(cubin);
    if (symbol.empty() && sidecar.original.imageSha256 != hash)
      throw InputError(cubin + " was not converted from " + path +
                       "; to compare them anyway, give the original as PATH:SYMBOL");
    Pairing pairing{traits, path, symbol.empty() ? sidecar.original.symbol : symbol, cubin};
    for (unsigned entry = 0; entry < (eachEntry ? sidecar.entries.size() : 1); ++entry) {
      if (eachEntry)
        pairing.forcedEntry = entry;
      pairings.push_back(pairing);
    }
  }
  return pairings;
}

Contender Contender::original(const Pairing &pairing) {
  Contender contender;
  contender.module = loadModule(pairing.originalPath);
  RESASS_DRIVER_CALL(cuModuleGetFunction, &contender.function, contender.module.get(),
                     pairing.originalSymbol.c_str());
  RESASS_DRIVER_CALL(cuFuncSetAttribute, contender.function,
                     CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, pairing.traits.sharedBytes());
  return contender;
}

Contender Contender::converted(const Pairing &pairing) {
  if (pairing.convertedPath.empty())
    return original(pairing);
  Contender contender;
  contender.kernel = loadConversion(pairing.convertedPath);
  contender.forcedEntry = pairing.forcedEntry;
  return contender;
}

std::optional<std::string> Contender::refusal(const Launch &launch) const {
  ResassLaunch request = launch.on(nullptr);
  unsigned entry = 0;
  if (kernel && resass_select_entry(kernel.get(), &request, &entry) == RESASS_REFUSED)
    return resass_last_error();
  return std::nullopt;
}

unsigned Contender::entry(const Launch &launch) const {
  ResassLaunch request = launch.on(nullptr);
  unsigned entry = 0;
  if (kernel)
    requireSuccess(resass_select_entry(kernel.get(), &request, &entry));
  return forcedEntry.value_or(entry);
}

void Contender::enqueue(const Launch &launch, CUstream stream) const {
  if (kernel) {
    ResassLaunch request = launch.on(stream);
    requireSuccess(forcedEntry ? resass_launch_entry(kernel.get(), &request, *forcedEntry)
                               : resass_launch(kernel.get(), &request));
    return;
  }
  auto params = launch.params;
  void *argument = params.data();
  RESASS_DRIVER_CALL(cuLaunchKernel, function, launch.grid[0], launch.grid[1], launch.grid[2],
                     launch.threads, 1, 1, launch.sharedBytes, stream, &argument, nullptr);
}

} // namespace resass::gpu
