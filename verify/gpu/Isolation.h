// Runs GPU work in child processes. A kernel that faults or hangs ruins its process's context, and
// the other kernels still deserve a verdict. The parent must not have initialized CUDA.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace resass::gpu {

enum class Verdict : uint8_t { NoGpu, Passed, Failed, Crashed };

struct IsolationOptions {
  /// The longest that one activity may take.
  unsigned timeoutSeconds = 20;
  /// For debuggers and compute-sanitizer. A fault or a hang then ends the program.
  bool inProcess = false;
};

/// Runs `job` for each index below `count` with a Hopper GPU's context current.
std::vector<Verdict> runIsolated(size_t count, const std::function<bool(size_t)> &job,
                                 const IsolationOptions &options);

void *mapSharedBytes(size_t bytes);

/// Zeroed memory in which jobs can leave results for their parent. It lasts as long as the program.
template <typename T>
T *mapShared(size_t count) {
  return static_cast<T *>(mapSharedBytes(count * sizeof(T)));
}

/// Within a job: restarts the watchdog, and says what to blame for a fault or a hang.
void beginActivity(const std::string &activity);

/// Within a job or after one.
std::string gpuName();

} // namespace resass::gpu
