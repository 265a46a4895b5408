// The two decompressors that fatbins need. Each library is open only during a call, so a program
// that later loads one of the same name gets its own.

#include "support/Error.h"

#include <dlfcn.h>
#include <lz4.h>
#include <zstd.h>

template <typename Function, typename... Arguments>
static auto callBorrowed(const char *name, const char *symbol, Arguments... arguments) {
  void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  auto *function = library ? reinterpret_cast<Function *>(dlsym(library, symbol)) : nullptr;
  if (!function)
    throw resass::InputError(dlerror());
  auto result = function(arguments...);
  dlclose(library);
  return result;
}

size_t ZSTD_decompress(void *target, size_t capacity, const void *source, size_t size) {
  return callBorrowed<decltype(ZSTD_decompress)>("libzstd.so.1", __func__, target, capacity, source,
                                                 size);
}

int LZ4_decompress_safe(const char *source, char *target, int size, int capacity) {
  return callBorrowed<decltype(LZ4_decompress_safe)>("liblz4.so.1", __func__, source, target, size,
                                                     capacity);
}
