// Owning wrappers for what checks on a GPU need from the driver. Errors throw DriverError.
#pragma once

#include "runtime/Driver.h"

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace resass::gpu {

/// Makes the context of the first Hopper GPU current and gives its name, if there is one.
std::optional<std::string> openHopperGpu();

/// Device memory, poisoned at first.
class Buffer {
public:
  explicit Buffer(size_t bytes);
  template <typename T>
  explicit Buffer(const std::vector<T> &contents) : Buffer(contents.size() * sizeof(T)) {
    RESASS_DRIVER_CALL(cuMemcpyHtoD, address, contents.data(), bytes);
  }
  Buffer(const Buffer &) = delete;
  ~Buffer() { release(address); }

  void poison() const;

  template <typename T>
  std::vector<T> read(size_t first, size_t count) const {
    std::vector<T> contents(count);
    RESASS_DRIVER_CALL(cuMemcpyDtoH, contents.data(), address + first * sizeof(T),
                       count * sizeof(T));
    return contents;
  }

  CUdeviceptr address = 0;
  const size_t bytes;

private:
  decltype(&cuMemFree) release = RESASS_DRIVER_FUNCTION(cuMemFree);
};

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, CUresult (*)(Handle)>;

/// The stream waits for the default stream, where data is prepared and examined.
Owned<CUstream> createStream();
Owned<CUevent> createEvent();
Owned<CUmodule> loadModule(const std::string &path);
/// Makes a graph of what `enqueue` puts on `stream`.
Owned<CUgraphExec> captureGraph(CUstream stream, const std::function<void()> &enqueue);
void synchronize();

} // namespace resass::gpu
