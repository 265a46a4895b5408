// The driver functions that the interposer stands in for. A program reaches them in three ways:
// by linking to the driver, through dlsym, or through cuGetProcAddress as the CUDA runtime does.
#pragma once

#include "runtime/Driver.h"

#include <atomic>
#include <span>

// cuda.h makes these names stand for their second versions, and programs use the first too.
#undef cuDevicePrimaryCtxRelease
#undef cuDevicePrimaryCtxReset
#undef cuGetProcAddress
extern "C" {
CUresult cuDevicePrimaryCtxRelease(CUdevice device);
CUresult cuDevicePrimaryCtxReset(CUdevice device);
CUresult cuGetProcAddress(const char *family, void **function, int version, cuuint64_t flags);
}

namespace resass::exec {

struct Hook {
  /// As the driver exports it.
  const char *symbol;
  /// How cuGetProcAddress is asked for it.
  const char *family;
  int version;
  void *function;
  bool perThread = false;
};

#define RESASS_HOOK(symbol, family, version, ...)                                                  \
  ::resass::exec::Hook {                                                                           \
    #symbol, #family, version, reinterpret_cast<void *>(&::symbol), __VA_ARGS__                    \
  }

std::span<const Hook> loadHooks();
std::span<const Hook> launchHooks();
std::span<const Hook> graphHooks();

/// Null if there is none.
const Hook *hookNamed(const char *symbol);

/// The driver's own function, or null if the driver lacks it or isn't loaded.
void *driverFunction(const char *symbol);

/// The C library's.
void *realDlsym(void *library, const char *symbol);

} // namespace resass::exec

/// Calls the driver's function in whose place the enclosing hook `symbol` stands.
#define RESASS_FORWARD(symbol, ...)                                                                \
  [&] {                                                                                            \
    static std::atomic<void *> known;                                                              \
    void *next = known;                                                                            \
    if (!next)                                                                                     \
      known = next = ::resass::exec::driverFunction(#symbol);                                      \
    return next ? reinterpret_cast<decltype(&::symbol)>(next)(__VA_ARGS__)                         \
                : CUDA_ERROR_NOT_INITIALIZED;                                                      \
  }()
