// One side of a trial on the GPU: a loaded kernel, bound to the case's buffers.
#pragma once

#include "tools/resass-replay/Trial.h"
#include "verify/cases/Compare.h"
#include "verify/gpu/Conversion.h"
#include "verify/gpu/Device.h"

#include <deque>

namespace resass::replay {

/// A case's buffers, each between two bands that no kernel should write. Both sides use the same
/// memory, so that results which hold addresses agree, and so that neither is placed better.
class GuardedBuffers {
public:
  explicit GuardedBuffers(const cases::Case &launch);

  CUdeviceptr address(size_t buffer) const;
  /// Where the first write to a band was, such as "4 bytes past the end of out".
  std::optional<std::string> findStrayWrite() const;

private:
  const cases::Case &launch;
  std::deque<gpu::Buffer> allocations;
};

class Side {
public:
  /// Loads the trial's original, or its second kernel.
  Side(const Trial &trial, bool second, const GuardedBuffers &buffers);

  /// Why the runtime refuses the launch, if it does.
  std::optional<std::string> refusal() const;
  void upload(const cases::Results &contents) const;
  void enqueue(CUstream stream) const;
  /// Uploads, launches, waits and downloads.
  cases::Results run(const cases::Results &initial) const;

  /// "original", "recompiled" or "converted".
  const std::string name;

private:
  void loadKernel(const Selection &selection);
  ResassLaunch request(CUstream stream) const;

  const cases::Case &launch;
  const Function &signature;
  std::vector<uint64_t> addresses;
  cases::Contents parameters;
  gpu::Owned<CUmodule> module{nullptr, nullptr};
  CUfunction function = nullptr;
  gpu::LoadedConversion conversion{nullptr, resass_unload};
};

} // namespace resass::replay
