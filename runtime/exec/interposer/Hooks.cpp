#include "runtime/exec/interposer/Hooks.h"

#include <cstring>
#include <dlfcn.h>

using namespace resass::exec;

static std::span<const Hook> lookupHooks() {
  static const Hook hooks[] = {RESASS_HOOK(cuGetProcAddress, cuGetProcAddress, 11030),
                               RESASS_HOOK(cuGetProcAddress_v2, cuGetProcAddress, 12000)};
  return hooks;
}

template <typename Matches>
static const Hook *findHook(Matches matches) {
  for (std::span<const Hook> hooks : {launchHooks(), loadHooks(), graphHooks(), lookupHooks()})
    for (const Hook &hook : hooks)
      if (matches(hook))
        return &hook;
  return nullptr;
}

const Hook *resass::exec::hookNamed(const char *symbol) {
  return findHook([&](const Hook &hook) { return std::strcmp(hook.symbol, symbol) == 0; });
}

void *resass::exec::driverFunction(const char *symbol) {
  // The handle is never closed, so that the driver's functions stay where they are.
  void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  void *function = driver ? realDlsym(driver, symbol) : nullptr;
  if (!function)
    dlerror();
  return function;
}

/// Goes by what the driver answered and not by the version asked for, because a later driver may
/// answer with a function of another signature.
static void substituteHook(const char *family, void *&function) {
  const Hook *found = findHook([&](const Hook &hook) {
    if (std::strcmp(hook.family, family) != 0)
      return false;
    void *same = driverFunction(hook.symbol);
    if (same && same != function)
      RESASS_FORWARD(cuGetProcAddress, family, &same, hook.version,
                     hook.perThread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
                                    : CU_GET_PROC_ADDRESS_LEGACY_STREAM);
    return same == function;
  });
  if (found)
    function = found->function;
}

CUresult cuGetProcAddress(const char *family, void **function, int version, cuuint64_t flags) {
  CUresult result = RESASS_FORWARD(cuGetProcAddress, family, function, version, flags);
  if (result == CUDA_SUCCESS && *function)
    substituteHook(family, *function);
  return result;
}

CUresult cuGetProcAddress_v2(const char *family, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status) {
  CUresult result = RESASS_FORWARD(cuGetProcAddress_v2, family, function, version, flags, status);
  if (result == CUDA_SUCCESS && *function)
    substituteHook(family, *function);
  return result;
}
