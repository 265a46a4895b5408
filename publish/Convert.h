// The whole conversion of one kernel, in memory.
#pragma once

#include "lifter/container/Cubin.h"
#include "lowering/Compile.h"
#include "passes/recovery/Recover.h"

namespace resass::publish {

struct ConvertOptions {
  RecoverOptions recovery;
  /// Its `dump` also receives the stages before the tile program.
  lowering::CompileOptions compilation;
};

/// The contents of a conversion's three files. They depend only on the kernel's image, the options
/// and the tools.
struct Conversion {
  std::vector<uint8_t> cubin;
  std::string sidecar;
  std::string receipt;
  std::vector<lowering::EntrySummary> entries;
};

/// Throws InputError or Decline.
Conversion convert(const Cubin &image, const Function &kernel, const ConvertOptions &options);

} // namespace resass::publish
