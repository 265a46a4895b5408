// How the cache keeps a kernel's conversion, or why it has none.
#pragma once

#include "lifter/container/Cubin.h"
#include "runtime/exec/Cache.h"
#include "runtime/exec/Catalog.h"
#include "runtime/exec/Ledger.h"

namespace resass::exec {

struct CachedConversion {
  static constexpr const char *cubinName = "kernel.cubin";

  /// The cache's folder stands for the rest that a conversion depends on.
  static std::string keyOf(const Function &kernel, const Sizes &block);
  /// Nothing if the entry is missing or damaged, or holds the conversion of other code.
  static std::optional<CachedConversion> find(const Cache &cache, const std::string &key);

  Cache::Entry entry;
  /// Unless the entry has a problem.
  std::optional<Conversion> conversion;
};

} // namespace resass::exec
