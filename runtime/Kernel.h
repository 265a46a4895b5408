// A converted kernel that is loaded into a context.
#pragma once

#include "runtime/TensorMapCache.h"
#include "runtime/sidecar/LatestValues.h"

#include <memory>

struct ResassKernel {
public:
  /// Throws InputError for bad files, which it finds before it opens the driver, or DriverError.
  static std::unique_ptr<ResassKernel> load(const std::string &cubinPath);
  /// For a caller that has read both and checked the cubin's hash.
  ResassKernel(resass::sidecar::Sidecar description, const std::string &cubin);

  ResassStatus launch(const ResassLaunch &original, std::optional<unsigned> forcedEntry) const;
  ResassStatus selectEntry(const ResassLaunch &original, unsigned &entry) const;

  const resass::sidecar::Sidecar sidecar;

private:
  struct Plan;
  struct Function {
    Function(CUmodule module, const resass::sidecar::Entry &entry,
             const resass::sidecar::ExprPool &exprs);

    CUfunction handle = nullptr;
    /// Where each parameter begins, and where the last ends.
    std::vector<size_t> offsets;
    size_t paramBytes = 0;
  };
  struct Unloader {
    decltype(&cuModuleUnload) unload = RESASS_DRIVER_FUNCTION(cuModuleUnload);
    void operator()(CUmodule module) const { unload(module); }
  };

  ResassStatus prepare(const ResassLaunch &original, std::optional<unsigned> forcedEntry,
                       Plan &plan) const;
  ResassStatus chooseEntry(std::optional<unsigned> forcedEntry,
                           const resass::sidecar::ExprValues &values, Plan &plan) const;
  ResassStatus planEntry(const ResassLaunch &original, const resass::sidecar::ExprValues &values,
                         Plan &plan) const;
  ResassStatus bindParameters(const ResassLaunch &original,
                              const resass::sidecar::ExprValues &values, Plan &plan) const;

  Unloader unloader;
  std::unique_ptr<CUmod_st, Unloader> module{nullptr, unloader};
  /// One for each entry.
  std::vector<Function> functions;
  uint32_t smCount = 0;
  mutable resass::sidecar::LatestValues latest{sidecar};
  mutable std::mutex latestMutex;
  resass::runtime::TensorMapCache tensorMaps;
  decltype(&cuLaunchKernelEx) launchKernel = RESASS_DRIVER_FUNCTION(cuLaunchKernelEx);
};
