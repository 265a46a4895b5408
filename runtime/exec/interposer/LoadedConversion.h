// A conversion in the contexts that have needed it. It stays loaded, since graphs may hold it.
#pragma once

#include "runtime/exec/Catalog.h"
#include "runtime/exec/interposer/Check.h"
#include "runtime/exec/interposer/Route.h"

namespace resass::exec {

class LoadedConversion {
public:
  struct InContext {
    const ResassKernel *kernel = nullptr;
    const char *whyNot = "its conversion can't be used";
    Contest contest;
  };

  static LoadedConversion &of(const Conversion &conversion);
  explicit LoadedConversion(const Conversion &conversion);

  /// Loading is tried once in each context.
  const InContext &in(const StreamContext &context);
  /// The launches that one race decides.
  ShapeKey shapeOf(const InContext &here, const ResassLaunch &launch) const;

  const Conversion conversion;
  std::optional<Checker> checker;
  std::atomic<bool> hasDiffered = false;
  Race againstOriginal;

private:
  void load(InContext &here);

  Race againstDefault;
  /// The offsets of the parameters that may be sizes.
  std::vector<uint32_t> sizes;
  std::mutex mutex;
  std::map<uint64_t, InContext> loaded;
};

} // namespace resass::exec
