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

StreamContext::StreamContext(CUstream stream) {
  CUcontext current = nullptr;
  RESASS_DRIVER_CALL(cuStreamGetCtx, stream, &context);
  RESASS_DRIVER_CALL(cuCtxGetCurrent, &current);
  if (context == current)
    return;
  pop = RESASS_DRIVER_FUNCTION(cuCtxPopCurrent);
  RESASS_DRIVER_CALL(cuCtxPushCurrent, context);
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

bool exec::isCapturing(CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return RESASS_DRIVER_FUNCTION(cuStreamIsCapturing)(stream, &status) != CUDA_SUCCESS ||
         status != CU_STREAM_CAPTURE_STATUS_NONE;
}
