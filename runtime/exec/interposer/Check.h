// `--check`: runs a conversion beside its original. The conversion writes to buffers of the
// interposer's, so the program sees the original's result alone.
#pragma once

#include "runtime/Kernel.h"
#include "runtime/exec/interposer/Launch.h"
#include "runtime/sidecar/Arguments.h"

namespace resass::exec {

/// A launch of both kernels.
struct CheckedLaunch {
  /// Runs the conversion with `params`, and then the original.
  void run(std::span<const uint8_t> params) const;

  const ResassKernel &converted;
  const ResassLaunch &launch;
  Launch &original;
};

class Checker {
public:
  explicit Checker(std::variant<sidecar::Arguments, sidecar::Outputs> outputs)
      : outputs(std::move(outputs)) {}

  /// Whether this is one of the first `limit` launches with its grid, sizes and strides. `shape`
  /// stands for the last two if the receipt doesn't name them.
  bool claim(const ResassLaunch &launch, uint64_t shape, unsigned limit);

  /// Runs both, waits for them, and describes the first difference. Throws std::runtime_error if
  /// that can't be done, whether or not the original has run.
  std::optional<std::string> compare(const CheckedLaunch &both) const;

private:
  const std::variant<sidecar::Arguments, sidecar::Outputs> outputs;
  std::mutex mutex;
  std::map<std::string, uint64_t> claims;
};

/// For a kernel whose rows are known. The conversion writes into poison.
std::optional<std::string> compareRows(const sidecar::Arguments &arguments,
                                       const CheckedLaunch &both);
/// For any other. The conversion writes or adds to copies of the allocations that hold its outputs.
std::optional<std::string> compareAllocations(const sidecar::Outputs &outputs,
                                              const CheckedLaunch &both);

/// Device memory for the conversion to write to.
class Scratch {
public:
  Scratch(size_t bytes, CUstream stream) : stream(stream) {
    RESASS_DRIVER_CALL(cuMemAllocAsync, &address, bytes, stream);
  }
  Scratch(const Scratch &) = delete;
  ~Scratch() { release(address, stream); }

  CUdeviceptr address = 0;

private:
  CUstream stream;
  decltype(&cuMemFreeAsync) release = RESASS_DRIVER_FUNCTION(cuMemFreeAsync);
};

double elementAt(sidecar::ElementType type, Bytes row, size_t column);
ResassElement precisionOf(sidecar::ElementType type);

/// Between two rows, in L2 norm. It is infinite if only one has a certain infinity or a NaN.
struct Distance {
  Distance(sidecar::ElementType type, Bytes expected, Bytes actual);

  double norm = 0, error = 0;
  /// The column that differs most.
  size_t worst = 0;
};

} // namespace resass::exec
