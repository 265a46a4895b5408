// The CUDA driver, opened when first used so that programs start on machines without one.
#pragma once

#include <cuda.h>
#include <stdexcept>

namespace resass::runtime {

class DriverError : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// Throws DriverError if the driver or the function is missing.
void *driverSymbol(const char *name);

/// Such as "CUDA_ERROR_INVALID_VALUE".
const char *driverErrorName(CUresult result);

/// Throws DriverError unless `result` is success.
void checkDriverCall(CUresult result, const char *function);

} // namespace resass::runtime

// cuda.h renames some functions by macro (cuMemAlloc is cuMemAlloc_v2), hence the extra expansion.
#define RESASS_STRINGIFY(name) #name

/// A pointer to the driver's function `name`, looked up once.
#define RESASS_DRIVER_FUNCTION(name)                                                               \
  [] {                                                                                             \
    static const auto function = reinterpret_cast<decltype(&::name)>(                              \
        ::resass::runtime::driverSymbol(RESASS_STRINGIFY(name)));                                  \
    return function;                                                                               \
  }()

/// Calls the driver's function `name`, and throws DriverError if it fails.
#define RESASS_DRIVER_CALL(name, ...)                                                              \
  ::resass::runtime::checkDriverCall(RESASS_DRIVER_FUNCTION(name)(__VA_ARGS__), #name)
