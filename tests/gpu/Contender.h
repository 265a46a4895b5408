// The kernels under test.
#pragma once

#include "tests/gpu/Problem.h"
#include "verify/gpu/Conversion.h"

namespace resass::gpu {

/// A converted kernel and the original that it must agree with. It can be made without a GPU.
struct Pairing {
  KernelTraits traits;
  std::string originalPath;
  std::string originalSymbol;
  /// If empty, the original stands in, which checks the test itself and shows its noise.
  std::string convertedPath;
  std::optional<unsigned> forcedEntry;
  /// The original was altered, so float64 attention says nothing about it.
  bool altered = false;

  std::string label() const;
};

/// The pairings for `original`, which is PATH or PATH:SYMBOL: one for each converted cubin, or one
/// for each entry of each. Throws InputError if a file is missing or from another original.
std::vector<Pairing> makePairings(const KernelTraits &traits, const std::string &original,
                                  const std::vector<std::string> &converted, bool eachEntry);

/// A loaded kernel that takes the original's launch.
class Contender {
public:
  static Contender original(const Pairing &pairing);
  static Contender converted(const Pairing &pairing);

  /// Why the runtime refuses `launch`, if it does.
  std::optional<std::string> refusal(const Launch &launch) const;
  /// The entry point that serves `launch`.
  unsigned entry(const Launch &launch) const;
  void enqueue(const Launch &launch, CUstream stream) const;

private:
  Owned<CUmodule> module{nullptr, nullptr};
  CUfunction function = nullptr;
  LoadedConversion kernel{nullptr, resass_unload};
  std::optional<unsigned> forcedEntry;
};

} // namespace resass::gpu
