#include "verify/gpu/Device.h"

#include "verify/cases/Case.h"

namespace resass::gpu {

std::optional<std::string> openHopperGpu() {
  int count = 0;
  try {
    RESASS_DRIVER_CALL(cuInit, 0);
    RESASS_DRIVER_CALL(cuDeviceGetCount, &count);
  } catch (const runtime::DriverError &) {
    return std::nullopt;
  }
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    CUdevice device = 0;
    int major = 0;
    RESASS_DRIVER_CALL(cuDeviceGet, &device, ordinal);
    RESASS_DRIVER_CALL(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                       device);
    if (major != 9)
      continue;
    CUcontext context = nullptr;
    RESASS_DRIVER_CALL(cuDevicePrimaryCtxRetain, &context, device);
    RESASS_DRIVER_CALL(cuCtxSetCurrent, context);
    std::array<char, 256> name{};
    RESASS_DRIVER_CALL(cuDeviceGetName, name.data(), name.size(), device);
    return name.data();
  }
  return std::nullopt;
}

Buffer::Buffer(size_t bytes) : bytes(bytes) {
  RESASS_DRIVER_CALL(cuMemAlloc, &address, bytes);
  poison();
}

void Buffer::poison() const { RESASS_DRIVER_CALL(cuMemsetD8, address, cases::poisonByte, bytes); }

Owned<CUstream> createStream() {
  CUstream stream = nullptr;
  RESASS_DRIVER_CALL(cuStreamCreate, &stream, CU_STREAM_DEFAULT);
  return {stream, RESASS_DRIVER_FUNCTION(cuStreamDestroy)};
}

Owned<CUevent> createEvent() {
  CUevent event = nullptr;
  RESASS_DRIVER_CALL(cuEventCreate, &event, CU_EVENT_DEFAULT);
  return {event, RESASS_DRIVER_FUNCTION(cuEventDestroy)};
}

Owned<CUmodule> loadModule(const std::string &path) {
  CUmodule module = nullptr;
  RESASS_DRIVER_CALL(cuModuleLoad, &module, path.c_str());
  return {module, RESASS_DRIVER_FUNCTION(cuModuleUnload)};
}

Owned<CUgraphExec> captureGraph(CUstream stream, const std::function<void()> &enqueue) {
  CUgraph graph = nullptr;
  // In this mode, an allocation or a synchronization during the capture is an error.
  RESASS_DRIVER_CALL(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  enqueue();
  RESASS_DRIVER_CALL(cuStreamEndCapture, stream, &graph);
  Owned<CUgraph> owner(graph, RESASS_DRIVER_FUNCTION(cuGraphDestroy));
  CUgraphExec executable = nullptr;
  RESASS_DRIVER_CALL(cuGraphInstantiateWithFlags, &executable, graph, 0);
  return {executable, RESASS_DRIVER_FUNCTION(cuGraphExecDestroy)};
}

void synchronize() {
  runtime::checkDriverCall(RESASS_DRIVER_FUNCTION(cuCtxSynchronize)(), "a kernel");
}

} // namespace resass::gpu
