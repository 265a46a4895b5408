// Runs one case on the original and on each entry point of the conversion.
#pragma once

#include "verify/Runnable.h"
#include "verify/Verify.h"

#include <deque>

namespace resass::verify {

/// Why a case doesn't count as agreeing.
struct Finding {
  Verdict verdict;
  std::string text;
};

class Comparison {
public:
  /// Lifts all the kernels. Throws Decline.
  Comparison(mlir::MLIRContext *context, const Request &request);

  struct Reference {
    machine::GlobalMemory memory;
    machine::Outcome outcome;
    /// Set if the original itself went wrong, so that there is nothing to compare with.
    std::optional<Finding> finding;
  };
  Reference runOriginal(const cases::Case &launch, bool notesTouched = false);

  /// Says more about an element of a buffer.
  using Explainer = std::function<std::string(size_t buffer, uint64_t element)>;
  /// `results` are the original's, at the sizes of the case's buffers.
  std::optional<Finding> runConverted(const cases::Case &launch, const Reference &reference,
                                      const cases::Results &results, const Explainer &explain = {});

  Runnable original;
  std::deque<Runnable> entries;
  unsigned runs = 0;

private:
  std::optional<Finding> judgeFaults(const Runnable &entry, const machine::Outcome &outcome,
                                     const Reference &reference);

  const Request &request;
  bool hasRemarked = false;
};

} // namespace resass::verify
