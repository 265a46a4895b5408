// The C API. No exception leaves it.

#include "runtime/Failure.h"
#include "runtime/Kernel.h"

using resass::runtime::fail;
using resass::runtime::failOnNull;

ResassStatus resass_load(const char *cubinPath, ResassKernel **kernel) {
  if (kernel)
    *kernel = nullptr;
  if (!cubinPath || !kernel)
    return failOnNull(__func__);
  try {
    *kernel = ResassKernel::load(cubinPath).release();
    return RESASS_OK;
  } catch (const resass::runtime::DriverError &error) {
    return fail(RESASS_DRIVER_ERROR, "%s", error.what());
  } catch (const std::bad_alloc &) {
    return fail(RESASS_OUT_OF_MEMORY, "out of memory while loading %s", cubinPath);
  } catch (const std::exception &error) {
    return fail(RESASS_BAD_FILE, "%s", error.what());
  }
}

void resass_unload(ResassKernel *kernel) { delete kernel; }

ResassStatus resass_launch(const ResassKernel *kernel, const ResassLaunch *launch) {
  return kernel && launch ? kernel->launch(*launch, std::nullopt) : failOnNull(__func__);
}

ResassStatus resass_launch_entry(const ResassKernel *kernel, const ResassLaunch *launch,
                                 unsigned entry) {
  return kernel && launch ? kernel->launch(*launch, entry) : failOnNull(__func__);
}

ResassStatus resass_select_entry(const ResassKernel *kernel, const ResassLaunch *launch,
                                 unsigned *entry) {
  return kernel && launch && entry ? kernel->selectEntry(*launch, *entry) : failOnNull(__func__);
}

unsigned resass_entry_count(const ResassKernel *kernel) {
  return kernel ? kernel->sidecar.entries.size() : 0;
}

const char *resass_entry_symbol(const ResassKernel *kernel, unsigned entry) {
  return entry < resass_entry_count(kernel) ? kernel->sidecar.entries[entry].symbol.c_str()
                                            : nullptr;
}

const char *resass_original_symbol(const ResassKernel *kernel) {
  return kernel ? kernel->sidecar.original.symbol.c_str() : nullptr;
}

const char *resass_original_image_sha256(const ResassKernel *kernel) {
  return kernel ? kernel->sidecar.original.imageSha256.c_str() : nullptr;
}

const char *resass_original_code_sha256(const ResassKernel *kernel) {
  return kernel ? kernel->sidecar.original.codeSha256.c_str() : nullptr;
}

size_t resass_original_param_bytes(const ResassKernel *kernel) {
  return kernel ? kernel->sidecar.original.paramBytes : 0;
}
