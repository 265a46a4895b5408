// A CUDA driver for the tests of resass-replay. Unlike the runtime's mock it has memory, graphs and
// a clock, and it runs the kernel of Inputs/scale.ptx, with the flaw that the image names. Other
// kernels do nothing.

#include "lifter/container/Cubin.h"

#include <cuda.h>
#include <functional>
#include <map>
#include <unistd.h>

namespace {

struct Module {
  std::string flaw;
  std::map<std::string, std::vector<uint8_t>> variables;
  bool hasScale = false;
};

using Graph = std::vector<std::function<void()>>;

Graph *capture = nullptr;
double microseconds = 0;
CUresult stickyError = CUDA_SUCCESS;

template <typename T>
T *hostPointer(CUdeviceptr address) {
  return std::bit_cast<T *>(address);
}

void runScale(const Module &module, float *out, const float *in, int count) {
  static int launches = 0;
  microseconds += module.flaw == "slow" ? 40 : 10;
  if (module.flaw == "hang")
    pause();
  if (module.flaw == "fault")
    stickyError = CUDA_ERROR_ILLEGAL_ADDRESS;
  const std::vector<uint8_t> &variable = module.variables.at("factor");
  float factor = 2 + resass::load<float>(variable, 0, "the factor");
  for (int index = 0; index < count + (module.flaw == "overrun"); ++index)
    out[index] = factor * in[index] + (module.flaw == "wrong" && index == 5);
  if (module.flaw == "racy")
    out[0] = ++launches;
  if (module.flaw == "clobber")
    const_cast<float *>(in)[2] = 0;
}

CUresult enqueue(CUfunction function, void **arguments) {
  const Module &module = *reinterpret_cast<Module *>(function);
  std::function<void()> work = [] { microseconds += 1; };
  if (module.hasScale)
    work = [&module, out = *static_cast<float **>(arguments[0]),
            in = *static_cast<float **>(arguments[1]),
            count = *static_cast<int *>(arguments[2])] { runScale(module, out, in, count); };
  capture ? capture->push_back(work) : work();
  return CUDA_SUCCESS;
}

template <typename T, typename Value>
CUresult give(T *target, Value value) {
  *target = (T)value;
  return CUDA_SUCCESS;
}

template <typename T>
CUresult destroy(void *object) {
  delete static_cast<T *>(object);
  return CUDA_SUCCESS;
}

CUresult copy(void *target, const void *source, size_t bytes) {
  std::memcpy(target, source, bytes);
  return stickyError;
}

} // namespace

CUresult cuGetErrorName(CUresult error, const char **name) {
  return give(name,
              error == CUDA_ERROR_ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS" : "an error");
}
CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int *version) { return give(version, CUDA_VERSION); }
CUresult cuDeviceGetCount(int *count) { return give(count, 1); }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { return give(device, ordinal); }
CUresult cuDeviceGetName(char *name, int, CUdevice) { return copy(name, "a mock", 7); }
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute, CUdevice) { return give(value, 9); }
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice) { return give(context, &capture); }
CUresult cuCtxSetCurrent(CUcontext) { return CUDA_SUCCESS; }
CUresult cuCtxGetDevice(CUdevice *device) { return give(device, 0); }
CUresult cuCtxSynchronize() { return stickyError; }

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) { return give(address, malloc(bytes)); }
CUresult cuMemFree(CUdeviceptr address) {
  free(hostPointer<void>(address));
  return CUDA_SUCCESS;
}
CUresult cuMemsetD8(CUdeviceptr address, unsigned char value, size_t bytes) {
  std::memset(hostPointer<void>(address), value, bytes);
  return stickyError;
}
CUresult cuMemcpyHtoD(CUdeviceptr target, const void *source, size_t bytes) {
  return copy(hostPointer<void>(target), source, bytes);
}
CUresult cuMemcpyDtoH(void *target, CUdeviceptr source, size_t bytes) {
  return copy(target, hostPointer<void>(source), bytes);
}

CUresult cuModuleLoadData(CUmodule *handle, const void *image) {
  // The driver isn't told an image's size either.
  resass::Cubin cubin({static_cast<const uint8_t *>(image), size_t(1) << 30});
  auto *module = new Module;
  for (const resass::elf::Symbol &symbol : cubin.symbols) {
    module->hasScale |= symbol.name == "scale";
    if (symbol.name.starts_with("flaw_"))
      module->flaw = symbol.name.substr(5);
    if (symbol.type != resass::elf::functionSymbol)
      module->variables[std::string(symbol.name)].resize(symbol.size);
  }
  return give(handle, module);
}
CUresult cuModuleUnload(CUmodule module) { return destroy<Module>(module); }
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *) {
  return give(function, module);
}
CUresult cuModuleGetGlobal(CUdeviceptr *address, size_t *, CUmodule module, const char *name) {
  return give(address, reinterpret_cast<Module *>(module)->variables.at(name).data());
}
CUresult cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *, void **, unsigned,
                           CUlibraryOption *, void **, unsigned) {
  return cuModuleLoadData(reinterpret_cast<CUmodule *>(library), image);
}
CUresult cuLibraryUnload(CUlibrary library) { return destroy<Module>(library); }
CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *) {
  return give(kernel, library);
}
CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel) {
  return give(function, kernel);
}
CUresult cuKernelSetAttribute(CUfunction_attribute, int, CUkernel, CUdevice) {
  return CUDA_SUCCESS;
}
CUresult cuPointerGetAttributes(unsigned, CUpointer_attribute *, void **answers, CUdeviceptr) {
  return give(static_cast<unsigned *>(*answers), CU_MEMORYTYPE_DEVICE);
}
CUresult cuFuncSetAttribute(CUfunction, CUfunction_attribute, int) { return CUDA_SUCCESS; }
CUresult cuFuncGetParamInfo(CUfunction, size_t index, size_t *offset, size_t *size) {
  *offset = 8 * index;
  return give(size, index < 2 ? 8 : 4);
}
CUresult cuTensorMapEncodeTiled(CUtensorMap *, CUtensorMapDataType, cuuint32_t, void *,
                                const cuuint64_t *, const cuuint64_t *, const cuuint32_t *,
                                const cuuint32_t *, CUtensorMapInterleave, CUtensorMapSwizzle,
                                CUtensorMapL2promotion, CUtensorMapFloatOOBfill) {
  return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuLaunchKernel(CUfunction function, unsigned, unsigned, unsigned, unsigned, unsigned,
                        unsigned, unsigned, CUstream, void **arguments, void **) {
  return enqueue(function, arguments);
}
CUresult cuLaunchKernelEx(const CUlaunchConfig *, CUfunction function, void **, void **extra) {
  auto *block = static_cast<char *>(extra[1]);
  std::array<void *, 3> arguments{block, block + 8, block + 16};
  return enqueue(function, arguments.data());
}

CUresult cuStreamCreate(CUstream *stream, unsigned) { return give(stream, new int); }
CUresult cuStreamDestroy(CUstream stream) { return destroy<int>(stream); }
CUresult cuStreamIsCapturing(CUstream, CUstreamCaptureStatus *status) {
  return give(status, capture != nullptr);
}
CUresult cuStreamBeginCapture(CUstream, CUstreamCaptureMode) { return give(&capture, new Graph); }
CUresult cuStreamEndCapture(CUstream, CUgraph *graph) {
  return give(graph, std::exchange(capture, nullptr));
}
CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long) {
  return give(executable, new Graph(*reinterpret_cast<Graph *>(graph)));
}
CUresult cuGraphDestroy(CUgraph graph) { return destroy<Graph>(graph); }
CUresult cuGraphExecDestroy(CUgraphExec graph) { return destroy<Graph>(graph); }
CUresult cuGraphLaunch(CUgraphExec graph, CUstream) {
  for (const auto &work : *reinterpret_cast<Graph *>(graph))
    work();
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned) { return give(event, new double); }
CUresult cuEventDestroy(CUevent event) { return destroy<double>(event); }
CUresult cuEventRecord(CUevent event, CUstream) {
  return give(reinterpret_cast<double *>(event), microseconds);
}
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
  return give(milliseconds,
              (*reinterpret_cast<double *>(end) - *reinterpret_cast<double *>(start)) / 1000);
}
