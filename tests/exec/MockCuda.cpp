// A CUDA driver for the tests of resass-exec. It has contexts, libraries and graphs, and holds
// its callers to their rules. Devices 0 and 1 are Hopper, and 2 is Ampere. Kernels are known by
// name, and do what those of Inputs/harness.py do.

#include "tests/exec/MockCuda.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <fstream>
#include <map>
#include <span>
#include <sstream>
#include <utility>

#undef cuGetProcAddress
#undef cuEventElapsedTime
#undef cuDevicePrimaryCtxReset

struct CUmod_st {
  unsigned long long context;
  std::map<std::string, CUfunc_st> functions;
};
struct CUstream_st {
  CUcontext context;
  CUgraph capture = nullptr;
};
struct CUevent_st {
  unsigned long long context;
  uint64_t microseconds = 0;
};

namespace {

std::atomic<unsigned long long> contextsMade, lastDestroyed;
/// Relaxed, so that the mock orders nothing for ThreadSanitizer.
std::atomic<int> captures;
std::atomic<bool> captureIsSpoiled;
bool isInitialized;
thread_local std::vector<CUcontext> current{nullptr};
thread_local CUstreamCaptureMode captureMode = CU_STREAM_CAPTURE_MODE_GLOBAL;
thread_local CUgraph perThreadCapture;
thread_local uint64_t microseconds;
thread_local std::map<CUdeviceptr, size_t> allocations;

bool isSpecial(CUstream stream) { return stream <= CU_STREAM_PER_THREAD; }
CUcontext contextOf(CUstream stream) {
  return isSpecial(stream) ? current.back() : stream->context;
}

CUgraph &captureOf(CUstream stream) {
  static CUgraph none;
  return stream == CU_STREAM_PER_THREAD ? perThreadCapture : stream ? stream->capture : none;
}

/// For the calls that a capture doesn't tolerate.
CUresult unsafeCall(CUstream stream = nullptr) {
  if (!captureOf(stream) &&
      (!captures.load(std::memory_order_relaxed) || captureMode == CU_STREAM_CAPTURE_MODE_RELAXED))
    return CUDA_SUCCESS;
  captureIsSpoiled = true;
  return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

/// The last module of a context that has ended. The next context's first gets its address.
thread_local CUmodule lastModule, staleModule;

template <typename Handle>
CUresult loadModule(Handle *handle, CUcontext context) {
  CUmodule module = context && staleModule ? std::exchange(staleModule, nullptr) : new CUmod_st;
  module->context = context ? context->id : 0;
  if (context)
    lastModule = module;
  put(handle, module);
  return unsafeCall();
}

template <typename T>
T readAt(const char *bytes, size_t offset) {
  T value;
  std::memcpy(static_cast<void *>(&value), bytes + offset, sizeof value);
  return value;
}

/// With MOCK_SHOWS_LOADS, prints the architectures of a cubin, or of a fatbin's entries.
void showLoad(const void *image) {
  constexpr uint32_t wrapperMagic = 0x466243b1, fatbinMagic = 0xba55ed50;
  const auto *bytes = static_cast<const char *>(image);
  if (!std::getenv("MOCK_SHOWS_LOADS"))
    return;
  if (readAt<uint32_t>(bytes, 0) == wrapperMagic)
    bytes = readAt<const char *>(bytes, 8);
  std::string line = "loaded";
  if (readAt<uint32_t>(bytes, 0) != fatbinMagic)
    line += " " + std::to_string(readAt<uint8_t>(bytes, 49));
  else
    for (const char *entry = bytes + 16; entry < bytes + 16 + readAt<uint64_t>(bytes, 8);
         entry += readAt<uint32_t>(entry, 4) + readAt<uint64_t>(entry, 8))
      line += " " + std::to_string(readAt<uint32_t>(entry, 28));
  std::puts(line.c_str());
}

CUfunction functionIn(void *owner, const char *name) {
  auto *module = static_cast<CUmodule>(owner);
  CUfunction function = &module->functions.try_emplace(name, name).first->second;
  if (function->context != module->context)
    *function = {name, module->context};
  return function;
}

CUresult launch(CUfunction function, CUstream stream, void **arguments, void **extra,
                std::span<const CUlaunchAttribute> attributes = {}) {
  if (!function || (function->context && function->context != contextOf(stream)->id))
    return CUDA_ERROR_INVALID_HANDLE;
  if (function->name == "unlaunchable")
    return CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
  CUgraphNode_st node;
  node.setParams({function, 1, 1, 1, 32, 1, 1, 0, arguments, extra});
  node.attributes.assign(attributes.begin(), attributes.end());
  captureOf(stream) ? captureOf(stream)->nodes.push_back(node) : node.run();
  return CUDA_SUCCESS;
}

} // namespace

void CUgraphNode_st::run() const {
  for (const CUgraphNode_st &node : child.nodes)
    node.run();
  if (!params.func)
    return;
  std::string_view name = params.func->name;
  float factor = name == "wrong" ? 3 : name == "fast" || name == "steep" ? 2.0001F : 2;
  int elements = count + (name == "overrun") - (name == "lazy");
  std::transform(in, in + elements, out, [&](float x) { return factor * x; });
  microseconds += name == "steep" ? 30 + 2 * elements : (name == "fast" ? 5 : 10) * elements;
}

#define SIZES unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned

// clang-format off
extern "C" {
CUresult cuInit(unsigned) { return put(&isInitialized, true); }
CUresult cuDriverGetVersion(int *version) { return put(version, std::getenv("MOCK_OLD_DRIVER") ? 12040 : CUDA_VERSION); }
CUresult cuGetErrorName(CUresult, const char **name) { return put(name, "CUDA_ERROR_MOCK"); }
CUresult cuDeviceGetCount(int *count) { return put(count, 3); }
CUresult cuDeviceGetName(char *name, int room, CUdevice device) { std::snprintf(name, room, "Mock %d", device); return CUDA_SUCCESS; }
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  bool isMajor = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR;
  return put(value, isMajor ? 9 - device / 2 : attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
}

CUresult cuCtxCreate(CUcontext *context, CUctxCreateParams *, unsigned, CUdevice device) {
  return put(context, current.emplace_back(new CUctx_st{device, ++contextsMade}));
}
CUresult cuCtxDestroy(CUcontext context) {
  lastDestroyed = context->id;
  staleModule = std::exchange(lastModule, nullptr);
  std::erase(current, context);
  delete context;
  return CUDA_SUCCESS;
}
/// Every context counts as its device's primary one.
CUresult cuDevicePrimaryCtxReset(CUdevice) {
  lastDestroyed = current.back()->id;
  staleModule = std::exchange(lastModule, nullptr);
  return put(&current.back()->id, ++contextsMade);
}
CUresult cuCtxGetCurrent(CUcontext *context) { return isInitialized ? put(context, current.back()) : CUDA_ERROR_NOT_INITIALIZED; }
CUresult cuCtxPushCurrent(CUcontext context) { current.push_back(context); return CUDA_SUCCESS; }
CUresult cuCtxPopCurrent(CUcontext *) { current.pop_back(); return CUDA_SUCCESS; }
CUresult cuCtxGetId(CUcontext context, unsigned long long *id) {
  context = context ? context : current.back();
  return context ? put(id, context->id) : CUDA_ERROR_INVALID_CONTEXT;
}
CUresult cuCtxGetDevice(CUdevice *device) { return put(device, current.back()->device); }

CUresult cuModuleLoadData(CUmodule *module, const void *image) { showLoad(image); return loadModule(module, current.back()); }
CUresult cuModuleLoad(CUmodule *module, const char *path) {
  showLoad((std::ostringstream() << std::ifstream(path).rdbuf()).str().c_str());
  return loadModule(module, current.back());
}
CUresult cuModuleUnload(CUmodule module) { delete module; return put(&lastModule, nullptr); }
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  return std::strcmp(name, "absent") != 0 ? put(function, functionIn(module, name)) : CUDA_ERROR_NOT_FOUND;
}
CUresult cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *, void **, unsigned,
                           CUlibraryOption *, void **, unsigned) { showLoad(image); return loadModule(library, nullptr); }
CUresult cuLibraryUnload(CUlibrary library) { return cuModuleUnload(reinterpret_cast<CUmodule>(library)); }
CUresult cuLibraryGetModule(CUmodule *module, CUlibrary) { return loadModule(module, current.back()); }
CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name) {
  return cuModuleGetFunction(reinterpret_cast<CUfunction *>(kernel), reinterpret_cast<CUmodule>(library), name);
}
CUresult cuLibraryGetKernelCount(unsigned *count, CUlibrary) { return put(count, 1); }
CUresult cuLibraryEnumerateKernels(CUkernel *kernels, unsigned, CUlibrary library) {
  return cuLibraryGetKernel(kernels, library, "scale");
}
CUresult cuKernelGetName(const char **name, CUkernel kernel) {
  return put(name, reinterpret_cast<CUfunction>(kernel)->name.c_str());
}
CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel) {
  // Each thread has its own, so that the mock orders nothing.
  thread_local std::map<std::pair<CUkernel, unsigned long long>, CUfunction> instances;
  const std::string &name = reinterpret_cast<CUfunction>(kernel)->name;
  CUfunction &instance = instances[{kernel, current.back()->id}];
  if (!instance || instance->name != name)
    instance = new CUfunc_st{name, current.back()->id};
  return put(function, instance);
}
CUresult cuKernelSetAttribute(CUfunction_attribute, int, CUkernel, CUdevice) { return CUDA_SUCCESS; }
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  function->clusterSize[attribute - CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH] = value;
  return CUDA_SUCCESS;
}
CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
  if (attribute == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)
    return put(value, function->name.starts_with("plain") ? 0 : 1 << 14);
  return put(value, function->clusterSize[attribute - CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH]);
}
CUresult cuPointerGetAttributes(unsigned, CUpointer_attribute *, void **, CUdeviceptr) { return CUDA_ERROR_NOT_SUPPORTED; }
CUresult cuFuncGetParamInfo(CUfunction, size_t index, size_t *offset, size_t *size) { *offset = 8 * index; return put(size, index < 2 ? 8 : 4); }
CUresult cuTensorMapEncodeTiled(CUtensorMap *, CUtensorMapDataType, cuuint32_t, void *, const cuuint64_t *,
    const cuuint64_t *, const cuuint32_t *, const cuuint32_t *, CUtensorMapInterleave, CUtensorMapSwizzle,
    CUtensorMapL2promotion, CUtensorMapFloatOOBfill) { return CUDA_ERROR_NOT_SUPPORTED; }

CUresult cuMemAllocHost(void **address, size_t bytes) {
  put(address, malloc(bytes));
  return put(&allocations[std::bit_cast<CUdeviceptr>(*address)], bytes);
}
CUresult cuMemGetAddressRange(CUdeviceptr *base, size_t *bytes, CUdeviceptr address) {
  std::tie(*base, *bytes) = *std::prev(allocations.upper_bound(address));
  return CUDA_SUCCESS;
}
CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *, void *) { return std::getenv("MOCK_MAPS_PIECES") ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE; }
CUresult cuMemRelease(CUmemGenericAllocationHandle) { return CUDA_SUCCESS; }
CUresult cuMemcpyAsync(CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream stream) {
  return cuMemcpyDtoHAsync(std::bit_cast<void *>(target), source, bytes, stream);
}
CUresult cuMemAllocAsync(CUdeviceptr *address, size_t bytes, CUstream stream) {
  put(address, malloc(bytes));
  return unsafeCall(stream);
}
CUresult cuMemFreeAsync(CUdeviceptr address, CUstream) { free(std::bit_cast<void *>(address)); return CUDA_SUCCESS; }
CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, size_t bytes, CUstream stream) {
  std::memset(std::bit_cast<void *>(address), value, bytes);
  return unsafeCall(stream);
}
CUresult cuMemcpyDtoHAsync(void *target, CUdeviceptr source, size_t bytes, CUstream stream) {
  std::memcpy(target, std::bit_cast<void *>(source), bytes);
  return unsafeCall(stream);
}

CUresult cuStreamCreate(CUstream *stream, unsigned) { return put(stream, new CUstream_st{current.back()}); }
CUresult cuStreamSynchronize(CUstream stream) { return unsafeCall(stream); }
CUresult cuStreamQuery(CUstream stream) { return std::getenv("MOCK_IS_BUSY") ? CUDA_ERROR_NOT_READY : unsafeCall(stream); }
CUresult cuStreamGetCtx(CUstream stream, CUcontext *context) { return put(context, contextOf(stream)); }
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) { return put(status, !!captureOf(stream)); }
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) { std::swap(*mode, captureMode); return CUDA_SUCCESS; }
CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) { ++captures; return cuGraphCreate(&captureOf(stream), 0); }
CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
  --captures;
  *graph = captureOf(stream);
  captureOf(stream) = nullptr;
  return captureIsSpoiled ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned) { return put(event, new CUevent_st{current.back()->id}); }
CUresult cuEventDestroy(CUevent event) {
  if (event->context == lastDestroyed)
    abort();
  delete event;
  return CUDA_SUCCESS;
}
CUresult cuEventRecord(CUevent event, CUstream stream) {
  event->microseconds = microseconds;
  return event->context == contextOf(stream)->id ? unsafeCall(stream) : CUDA_ERROR_INVALID_HANDLE;
}
/// A launch is found running the first time that anyone asks.
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
  if (end->context == lastDestroyed)
    abort();
  constexpr uint64_t asked = 1ULL << 63;
  bool isKnown = end->microseconds & asked;
  *milliseconds = ((end->microseconds |= asked) - asked - start->microseconds) / 1000.0F;
  return isKnown ? unsafeCall() : CUDA_ERROR_NOT_READY;
}

CUresult cuLaunchKernel(CUfunction function, SIZES, CUstream stream, void **arguments, void **extra) {
  return launch(function, stream, arguments, extra);
}
CUresult cuLaunchKernel_ptsz(CUfunction function, SIZES, CUstream stream, void **arguments, void **extra) {
  return launch(function, stream ? stream : CU_STREAM_PER_THREAD, arguments, extra);
}
CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra) {
  return launch(function, config->hStream, arguments, extra, {config->attrs, config->numAttrs});
}
CUresult cuLaunchCooperativeKernel(CUfunction function, SIZES, CUstream stream, void **arguments) {
  return launch(function, stream, arguments, nullptr);
}
}
// clang-format on

extern "C" CUresult cuGetProcAddress(const char *family, void **function, int version,
                                     cuuint64_t flags) {
#define FAMILY(name)                                                                               \
  {                                                                                                \
    #name, reinterpret_cast<void *>(&(name))                                                       \
  }
  static const std::map<std::string, void *> families{FAMILY(cuModuleLoad),
                                                      FAMILY(cuModuleLoadData),
                                                      FAMILY(cuModuleGetFunction),
                                                      FAMILY(cuModuleUnload),
                                                      FAMILY(cuLibraryLoadData),
                                                      FAMILY(cuLibraryGetKernel),
                                                      FAMILY(cuLibraryGetModule),
                                                      FAMILY(cuLibraryEnumerateKernels),
                                                      FAMILY(cuLibraryUnload),
                                                      FAMILY(cuKernelGetFunction),
                                                      FAMILY(cuCtxDestroy),
                                                      FAMILY(cuLaunchKernel),
                                                      FAMILY(cuLaunchKernelEx),
                                                      FAMILY(cuLaunchCooperativeKernel),
                                                      FAMILY(cuGraphAddKernelNode),
                                                      FAMILY(cuGraphInstantiateWithFlags),
                                                      FAMILY(cuGraphInstantiateWithParams),
                                                      FAMILY(cuGraphExecUpdate),
                                                      FAMILY(cuGraphExecKernelNodeSetParams),
                                                      FAMILY(cuGraphExecChildGraphNodeSetParams),
                                                      FAMILY(cuGraphExecNodeSetParams)};
  std::string name = family;
  if (name == "cuGetProcAddress")
    return version < 12000 ? put(function, cuGetProcAddress) : put(function, cuGetProcAddress_v2);
  if (name == "cuLaunchKernel" && flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
    return put(function, cuLaunchKernel_ptsz);
  return put(function, families.contains(name) ? families.at(name) : nullptr);
}

CUresult cuGetProcAddress_v2(const char *family, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *) {
  return cuGetProcAddress(family, function, version, flags);
}
