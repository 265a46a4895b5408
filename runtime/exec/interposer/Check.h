// `--check`: runs a conversion beside its original. The conversion writes to buffers of the
// interposer's, so the program sees the original's result alone.
#pragma once

#include "runtime/Kernel.h"
#include "runtime/exec/interposer/Launch.h"
#include "runtime/sidecar/Arguments.h"

namespace resass::exec {

class Checker {
public:
  explicit Checker(sidecar::Arguments arguments) : arguments(std::move(arguments)) {}

  /// Whether this is one of the first `limit` launches with its grid, sizes and strides.
  bool claim(const ResassLaunch &launch, unsigned limit);

  /// Runs both, waits for them, and describes the first difference. Throws std::runtime_error if
  /// that can't be done, whether or not the original has run.
  std::optional<std::string> compare(const ResassKernel &converted, const ResassLaunch &launch,
                                     Launch &original) const;

private:
  const sidecar::Arguments arguments;
  std::mutex mutex;
  std::map<std::string, uint64_t> claims;
};

} // namespace resass::exec
