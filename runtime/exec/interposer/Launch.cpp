#include "runtime/exec/interposer/Launch.h"

using namespace resass;
using namespace resass::exec;

/// The block that `extra` names, if it names nothing else.
static Bytes bufferInExtra(void **extra) {
  const uint8_t *start = nullptr;
  const size_t *size = nullptr;
  for (; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
      start = static_cast<const uint8_t *>(extra[1]);
    else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE)
      size = static_cast<const size_t *>(extra[1]);
    else
      return {};
  }
  return start && size ? Bytes(start, *size) : Bytes();
}

std::optional<std::vector<uint8_t>>
Launch::gatherParams(std::span<const Function::Parameter> layout, uint32_t size) const {
  if (!arguments) {
    Bytes buffer = bufferInExtra(extra);
    return buffer.size() < size ? std::nullopt
                                : std::optional(std::vector(buffer.begin(), buffer.begin() + size));
  }
  std::vector<uint8_t> params(size);
  for (size_t i = 0; i < layout.size(); ++i) {
    if (extra || !arguments[i] || layout[i].offset + layout[i].size > size)
      return std::nullopt;
    std::memcpy(&params[layout[i].offset], arguments[i], layout[i].size);
  }
  return params;
}

static constexpr const char *clusterObstacle = "the launch has clusters";

const char *exec::obstacleIn(const CUlaunchAttribute &attribute) {
  const CUlaunchAttributeValue &value = attribute.value;
  switch (attribute.id) {
  case CU_LAUNCH_ATTRIBUTE_IGNORE:
  case CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
  case CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
  // This only allows an early start, and a conversion waits for the kernel before it.
  case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
    return nullptr;
  case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
    return value.cooperative ? cooperativeObstacle : nullptr;
  case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
    return (value.clusterDim.x | value.clusterDim.y | value.clusterDim.z) > 1 ? clusterObstacle
                                                                              : nullptr;
  case CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE:
    return value.deviceUpdatableKernelNode.deviceUpdatable ? "the device may update its node"
                                                           : nullptr;
  default:
    return "the launch has an attribute that a conversion would drop";
  }
}

const char *exec::obstacleIn(CUfunction function) {
  for (CUfunction_attribute axis :
       {CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,
        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH}) {
    int blocks = 0;
    RESASS_DRIVER_CALL(cuFuncGetAttribute, &blocks, axis, function);
    // All three are zero, or none is.
    if (blocks != 1)
      return blocks ? clusterObstacle : nullptr;
  }
  return nullptr;
}

static CUcontext contextOfStream(CUstream stream) {
  CUcontext context = nullptr;
  RESASS_DRIVER_CALL(cuStreamGetCtx, stream, &context);
  return context;
}

StreamContext::StreamContext(CUstream stream) : StreamContext(contextOfStream(stream)) {}

StreamContext::StreamContext(CUcontext wanted) {
  RESASS_DRIVER_CALL(cuCtxGetCurrent, &context);
  if (!wanted || wanted == context)
    return;
  pop = RESASS_DRIVER_FUNCTION(cuCtxPopCurrent);
  RESASS_DRIVER_CALL(cuCtxPushCurrent, context = wanted);
}

StreamContext::~StreamContext() {
  if (pop)
    pop(&context);
}

uint64_t StreamContext::id() const {
  unsigned long long number = 0;
  RESASS_DRIVER_CALL(cuCtxGetId, context, &number);
  return number;
}

unsigned StreamContext::sm() const {
  CUdevice device = 0;
  int major = 0, minor = 0;
  RESASS_DRIVER_CALL(cuCtxGetDevice, &device);
  RESASS_DRIVER_CALL(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                     device);
  RESASS_DRIVER_CALL(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                     device);
  return 10 * major + minor;
}

std::optional<uint64_t> exec::idOfContext(CUcontext context) {
  unsigned long long id = 0;
  return RESASS_DRIVER_FUNCTION(cuCtxGetId)(context, &id) ? std::nullopt
                                                          : std::optional<uint64_t>(id);
}

bool exec::isCapturing(CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return RESASS_DRIVER_FUNCTION(cuStreamIsCapturing)(stream, &status) != CUDA_SUCCESS ||
         status != CU_STREAM_CAPTURE_STATUS_NONE;
}
