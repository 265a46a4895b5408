// Runs per-thread IR on the CPU, a warp at a time. See docs/reference/verify.md.
#pragma once

#include "verify/machine/GlobalMemory.h"

#include <memory>

namespace mlir {
class Operation;
}

namespace resass::machine {

struct Code;

/// A kernel in the form that the machine runs. It refers to the IR, which must outlive it.
class Program {
public:
  /// `kernel` is a `func.func`. Its callees and variables are looked up in its module, if it has
  /// one. Throws Decline for an op that the machine doesn't know.
  explicit Program(mlir::Operation *kernel);
  Program(Program &&) noexcept;
  ~Program();

  std::unique_ptr<const Code> code;
};

struct Launch {
  Dimensions grid{1, 1, 1}, block{1, 1, 1};
  std::optional<Dimensions> cluster;
  std::vector<uint8_t> params;
  /// Of a block: all of it, and the part that is dynamic.
  uint32_t sharedBytes = 0, dynamicSharedBytes = 0;
  /// Of a thread at the start, for kernels that hand registers over.
  uint32_t registers = 0;
  uint32_t multiprocessors = 1;
  /// The stream's previous kernel may still be running.
  bool programmatic = false;
  /// Decides the order of warps, and when asynchronous operations end.
  uint64_t seed = 0;
  /// A step is one op of one warp.
  uint64_t maxSteps = 1ULL << 32;
};

struct Outcome {
  /// The first of each kind. Only the last may have ended the run.
  std::vector<Fault> faults;
  /// All steps, and those up to the last write to global or shared memory.
  uint64_t steps = 0, lastWrite = 0;
  /// The end of the shared memory that was accessed.
  uint32_t sharedBytesUsed = 0;
};

/// Adds a buffer for each variable that `memory` lacks.
Outcome run(const Program &program, const Launch &launch, GlobalMemory &memory);

} // namespace resass::machine
