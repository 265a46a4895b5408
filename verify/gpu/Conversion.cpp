#include "verify/gpu/Conversion.h"

#include "runtime/Driver.h"
#include "support/InputFile.h"

namespace resass::gpu {

sidecar::Sidecar examineConversion(const std::string &path) {
  // The runtime examines the files before it needs a context.
  ResassKernel *kernel = nullptr;
  if (resass_load(path.c_str(), &kernel) == RESASS_BAD_FILE)
    throw InputError(resass_last_error());
  resass_unload(kernel);
  return sidecar::fromJson(asText(InputFile(path + std::string(sidecar::fileSuffix)).bytes()));
}

LoadedConversion loadConversion(const std::string &path) {
  ResassKernel *kernel = nullptr;
  requireSuccess(resass_load(path.c_str(), &kernel));
  return {kernel, resass_unload};
}

void requireSuccess(ResassStatus status) {
  if (status != RESASS_OK)
    throw runtime::DriverError(resass_last_error());
}

} // namespace resass::gpu
