#include "runtime/Driver.h"

#include <dlfcn.h>
#include <string>

namespace resass::runtime {

void *driverSymbol(const char *name) {
  static void *const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library)
    throw DriverError("no CUDA driver: libcuda.so.1 can't be loaded");
  void *symbol = dlsym(library, name);
  if (!symbol)
    throw DriverError(std::string("the CUDA driver is too old: it lacks ") + name);
  return symbol;
}

const char *driverErrorName(CUresult result) {
  const char *name = nullptr;
  RESASS_DRIVER_FUNCTION(cuGetErrorName)(result, &name);
  return name ? name : "an unknown error";
}

void checkDriverCall(CUresult result, const char *function) {
  if (result != CUDA_SUCCESS)
    throw DriverError(std::string(function) + " failed with " + driverErrorName(result));
}

} // namespace resass::runtime
