// A launch by the program, whichever driver function it used.
#pragma once

#include "lifter/container/Cubin.h"
#include "runtime/Driver.h"
#include "runtime/exec/Ledger.h"

#include <functional>
#include <memory>

namespace resass::exec {

struct Launch {
  /// Passes it to the driver as it came. Further calls only repeat the result.
  CUresult runOriginal() {
    if (!result)
      result = original();
    return *result;
  }

  /// The parameters as one block. Nothing if the program passed too few.
  std::optional<std::vector<uint8_t>> gatherParams(std::span<const Function::Parameter> layout,
                                                   uint32_t size) const;

  CUfunction function;
  Shape shape;
  /// The per-thread default stream is spelled out.
  CUstream stream;
  void **arguments, **extra;
  /// What it asks for that a conversion doesn't give, or null.
  const char *obstacle = nullptr;
  /// It only becomes a node of a graph.
  bool isNode = false;
  /// For a node on its way into an executable graph: puts another launch there in its place.
  std::function<CUresult(const CUDA_KERNEL_NODE_PARAMS &)> setNode;
  std::function<CUresult()> original;
  std::optional<CUresult> result;
};

struct Contest;

/// What a launch would come to.
struct Prospect {
  /// Null unless it would be replaced, and `reason` then says why not.
  const Contest *contest = nullptr;
  bool isAwaited = false;
  std::string reason;
};

/// What becomes of one kernel's launches. Any number of threads may call it.
class Handler {
public:
  virtual ~Handler() = default;
  virtual CUresult launch(Launch &launch) = 0;
  /// It runs nothing. A kernel that has no conversion yet is asked for.
  virtual Prospect foresee(const Launch &) { return {.reason = "the run replaces no kernels"}; }
  /// Whether it wants the kernel's nodes once more, when their graph becomes executable.
  virtual bool replacesNodes() const { return false; }
};

class Kernel;

/// What `attribute` asks for that a conversion doesn't give, or null.
const char *obstacleIn(const CUlaunchAttribute &attribute);
/// The same for the attributes of the function itself, such as `__cluster_dims__`.
const char *obstacleIn(CUfunction function);
inline constexpr const char *cooperativeObstacle = "the launch is cooperative";

/// Makes a stream's context current while it lasts. A CUkernel may be launched in another.
class StreamContext {
public:
  /// Throws DriverError.
  explicit StreamContext(CUstream stream);
  /// Null stands for the current one.
  explicit StreamContext(CUcontext wanted);
  StreamContext(const StreamContext &) = delete;
  ~StreamContext();

  CUcontext handle() const { return context; }
  /// Unlike the handle, it is never used again.
  uint64_t id() const;
  /// 90 for Hopper.
  unsigned sm() const;

private:
  CUcontext context = nullptr;
  decltype(&cuCtxPopCurrent) pop = nullptr;
};

/// While any thread captures a graph, a call such as cuEventQuery would by default invalidate the
/// capture. The interposer's calls have no part in the graph, so they are made in this scope.
class OutsideCapture {
public:
  OutsideCapture() { exchange(&mode); }
  OutsideCapture(const OutsideCapture &) = delete;
  ~OutsideCapture() { exchange(&mode); }

private:
  decltype(&cuThreadExchangeStreamCaptureMode) exchange =
      RESASS_DRIVER_FUNCTION(cuThreadExchangeStreamCaptureMode);
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
};

/// As StreamContext::id. Null stands for the current context. Nothing if there is none.
std::optional<uint64_t> idOfContext(CUcontext context);

/// Also true if the driver won't say.
bool isCapturing(CUstream stream);

} // namespace resass::exec
