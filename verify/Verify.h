// Tests a rewritten kernel against its original, on the CPU. See docs/reference/verify.md.
#pragma once

#include "runtime/sidecar/Sidecar.h"
#include "verify/cases/Case.h"

#include <functional>

namespace resass::verify {

struct Request {
  const Cubin &originalImage;
  const Function &original;
  const Cubin &converted;
  /// Without a sidecar, `twin` is the function that takes the original's own launch.
  const sidecar::Sidecar *sidecar = nullptr;
  const Function *twin = nullptr;
  /// With none, launches are made from the original's tile program and the sidecar's guards.
  std::vector<cases::Case> cases;
  uint64_t seed = 0;
  /// How many each entry point runs under, for each case. A case that is only about its data
  /// gets half as many.
  unsigned schedules = 1;
  /// All entry points must then give the same bits.
  bool promisesSameBits = false;
  /// Receives a line for each case as it is done, and remarks.
  std::function<void(const std::string &)> progress;
};

enum class Verdict : uint8_t { Agrees, Differs, Undecided };
inline const char *nameOf(Verdict verdict) {
  return std::array{"agrees", "differs", "undecided"}[static_cast<int>(verdict)];
}

struct Report {
  Verdict verdict = Verdict::Agrees;
  /// The grounds, in one or more lines.
  std::string text;
  /// Those that the original ran, with its results as the expected ones.
  std::vector<cases::Case> cases;
};

/// Stops at the first difference. Throws InputError.
Report verify(const Request &request);

} // namespace resass::verify
