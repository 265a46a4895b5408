#include "runtime/exec/CachedConversion.h"

#include "support/Sha256.h"

using namespace resass;
using namespace resass::exec;

static std::string keyUpToBlock(const std::string &codeSha256, uint32_t paramBytes) {
  return "kernel-" + codeSha256 + "-" + std::to_string(paramBytes) + "-";
}

std::string CachedConversion::keyOf(const Function &kernel, const Sizes &block) {
  std::string key = keyUpToBlock(sha256(kernel.code), kernel.parameterBytes) +
                    std::to_string(block[0]) + "x" + std::to_string(block[1]);
  // The numbers that its compiler put in a constant bank become part of a conversion.
  return kernel.constants.empty() ? key : key + "-" + sha256(kernel.constants);
}

std::optional<CachedConversion> CachedConversion::find(const Cache &cache,
                                                       const std::string &key) try {
  std::optional<Cache::Entry> entry = cache.find(key);
  if (!entry)
    return std::nullopt;
  Cache::markUsed(*entry);
  if (!entry->problem.empty())
    return CachedConversion{*entry};
  for (Conversion &conversion : Catalog(entry->folder).conversions)
    if (const sidecar::Original &original = conversion.sidecar.original;
        conversion.isWhole &&
        key.starts_with(keyUpToBlock(original.codeSha256, original.paramBytes)))
      return CachedConversion{*entry, std::move(conversion)};
  return std::nullopt;
} catch (const InputError &) {
  return std::nullopt;
}
