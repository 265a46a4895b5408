// The hooks through which the registry learns of code and handles.

#include "runtime/exec/interposer/Hooks.h"
#include "runtime/exec/interposer/Origin.h"
#include "runtime/exec/interposer/Ports.h"
#include "runtime/exec/interposer/Process.h"
#include "runtime/exec/interposer/Registry.h"
#include "runtime/exec/interposer/Timer.h"

#include <algorithm>

using namespace resass::exec;

std::span<const Hook> resass::exec::loadHooks() {
  static const Hook hooks[] = {
      RESASS_HOOK(cuModuleLoad, cuModuleLoad, 2000),
      RESASS_HOOK(cuModuleLoadData, cuModuleLoadData, 2000),
      RESASS_HOOK(cuModuleLoadDataEx, cuModuleLoadDataEx, 2010),
      RESASS_HOOK(cuModuleLoadFatBinary, cuModuleLoadFatBinary, 2000),
      RESASS_HOOK(cuModuleGetFunction, cuModuleGetFunction, 2000),
      RESASS_HOOK(cuModuleEnumerateFunctions, cuModuleEnumerateFunctions, 12040),
      RESASS_HOOK(cuModuleUnload, cuModuleUnload, 2000),
      RESASS_HOOK(cuLibraryLoadData, cuLibraryLoadData, 12000),
      RESASS_HOOK(cuLibraryLoadFromFile, cuLibraryLoadFromFile, 12000),
      RESASS_HOOK(cuLibraryGetKernel, cuLibraryGetKernel, 12000),
      RESASS_HOOK(cuLibraryGetModule, cuLibraryGetModule, 12000),
      RESASS_HOOK(cuLibraryEnumerateKernels, cuLibraryEnumerateKernels, 12040),
      RESASS_HOOK(cuLibraryUnload, cuLibraryUnload, 12000),
      RESASS_HOOK(cuKernelGetFunction, cuKernelGetFunction, 12000),
      RESASS_HOOK(cuCtxDestroy_v2, cuCtxDestroy, 4000),
      RESASS_HOOK(cuDevicePrimaryCtxRelease, cuDevicePrimaryCtxRelease, 7000),
      RESASS_HOOK(cuDevicePrimaryCtxRelease_v2, cuDevicePrimaryCtxRelease, 11000),
      RESASS_HOOK(cuDevicePrimaryCtxReset, cuDevicePrimaryCtxReset, 7000),
      RESASS_HOOK(cuDevicePrimaryCtxReset_v2, cuDevicePrimaryCtxReset, 11000),
  };
  return hooks;
}

template <typename Note>
static CUresult noting(CUresult result, const Note &note) {
  if (result == CUDA_SUCCESS)
    shielded([&] { note(Registry::instance()); });
  return result;
}

namespace {
/// One of the program's loads. It puts the port of the code, if that needs one, in its place.
class Load {
public:
  Load(const void *&image, Gpus gpus) : closed{closedLibraryBehind(image)} {
    if (closed.library.empty())
      image = portedImage(image, gpus);
  }
  Load(const char *&path, Gpus gpus) : closed{closedLibraryBehind(nullptr)} {
    if (closed.library.empty())
      path = portedFile(path, gpus);
  }

  template <typename Handle, typename... Source>
  CUresult note(CUresult result, Handle *owner, Source... source) const {
    return noting(result, [&](Registry &registry) {
      // Even if the code can't be read, the handle must stop standing for what it once did.
      registry.addOwner(*owner, nullptr);
      registry.addOwner(*owner, closed.library.empty() ? std::make_shared<Code>(source...)
                                                       : std::make_shared<Code>(closed));
    });
  }

private:
  Code::Closed closed;
};
} // namespace

/// Before the driver's call: after it, another thread may be given the same handles.
static void noteUnload(const void *owner) {
  shielded([&] { Registry::instance().removeOwner(owner); });
}

CUresult cuModuleLoad(CUmodule *module, const char *path) {
  Load load(path, Gpus::Current);
  return load.note(RESASS_FORWARD(cuModuleLoad, module, path), module, path);
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  Load load(image, Gpus::Current);
  return load.note(RESASS_FORWARD(cuModuleLoadData, module, image), module, image, false);
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count,
                            CUjit_option *options, void **values) {
  Load load(image, Gpus::Current);
  return load.note(RESASS_FORWARD(cuModuleLoadDataEx, module, image, count, options, values),
                   module, image, false);
}

CUresult cuModuleLoadFatBinary(CUmodule *module, const void *image) {
  Load load(image, Gpus::Current);
  return load.note(RESASS_FORWARD(cuModuleLoadFatBinary, module, image), module, image, false);
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *jitOptions,
                           void **jitValues, unsigned jitCount, CUlibraryOption *options,
                           void **values, unsigned count) {
  Load load(image, Gpus::All);
  CUresult result = RESASS_FORWARD(cuLibraryLoadData, library, image, jitOptions, jitValues,
                                   jitCount, options, values, count);
  bool isPreserved = false;
  for (unsigned i = 0; result == CUDA_SUCCESS && i < count; ++i)
    isPreserved |= options[i] == CU_LIBRARY_BINARY_IS_PRESERVED && values && values[i];
  return load.note(result, library, image, isPreserved);
}

CUresult cuLibraryLoadFromFile(CUlibrary *library, const char *path, CUjit_option *jitOptions,
                               void **jitValues, unsigned jitCount, CUlibraryOption *options,
                               void **values, unsigned count) {
  Load load(path, Gpus::All);
  return load.note(RESASS_FORWARD(cuLibraryLoadFromFile, library, path, jitOptions, jitValues,
                                  jitCount, options, values, count),
                   library, path);
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *symbol) {
  return noting(RESASS_FORWARD(cuModuleGetFunction, function, module, symbol),
                [&](Registry &registry) { registry.addKernel(module, *function, symbol); });
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *symbol) {
  return noting(RESASS_FORWARD(cuLibraryGetKernel, kernel, library, symbol),
                [&](Registry &registry) { registry.addKernel(library, *kernel, symbol); });
}

CUresult cuLibraryGetModule(CUmodule *module, CUlibrary library) {
  return noting(RESASS_FORWARD(cuLibraryGetModule, module, library),
                [&](Registry &registry) { registry.addModuleOf(library, *module); });
}

CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel) {
  return noting(RESASS_FORWARD(cuKernelGetFunction, function, kernel),
                [&](Registry &registry) { registry.addFunctionOf(kernel, *function); });
}

template <typename Owner, typename Handle>
static void noteEnumerated(Registry &registry, Owner owner, std::span<Handle> handles,
                           CUresult (*getCount)(unsigned *, Owner),
                           CUresult (*getName)(const char **, Handle)) {
  unsigned count = 0;
  getCount(&count, owner);
  for (Handle handle : handles.first(std::min<size_t>(count, handles.size()))) {
    const char *symbol = "";
    getName(&symbol, handle);
    registry.addKernel(owner, handle, symbol);
  }
}

CUresult cuModuleEnumerateFunctions(CUfunction *functions, unsigned room, CUmodule module) {
  return noting(RESASS_FORWARD(cuModuleEnumerateFunctions, functions, room, module),
                [&](Registry &registry) {
                  noteEnumerated(registry, module, std::span(functions, room),
                                 RESASS_DRIVER_FUNCTION(cuModuleGetFunctionCount),
                                 RESASS_DRIVER_FUNCTION(cuFuncGetName));
                });
}

CUresult cuLibraryEnumerateKernels(CUkernel *kernels, unsigned room, CUlibrary library) {
  return noting(RESASS_FORWARD(cuLibraryEnumerateKernels, kernels, room, library),
                [&](Registry &registry) {
                  noteEnumerated(registry, library, std::span(kernels, room),
                                 RESASS_DRIVER_FUNCTION(cuLibraryGetKernelCount),
                                 RESASS_DRIVER_FUNCTION(cuKernelGetName));
                });
}

CUresult cuModuleUnload(CUmodule module) {
  noteUnload(module);
  return RESASS_FORWARD(cuModuleUnload, module);
}

CUresult cuLibraryUnload(CUlibrary library) {
  noteUnload(library);
  return RESASS_FORWARD(cuLibraryUnload, library);
}

// A context takes its events with it. Handles and conversions go by its unique id.
#define RESASS_DEFINE_CONTEXT_END(symbol, Handle)                                                  \
  CUresult symbol(Handle handle) {                                                                 \
    Timer::Pause pause;                                                                            \
    return RESASS_FORWARD(symbol, handle);                                                         \
  }

RESASS_DEFINE_CONTEXT_END(cuCtxDestroy_v2, CUcontext)
RESASS_DEFINE_CONTEXT_END(cuDevicePrimaryCtxRelease, CUdevice)
RESASS_DEFINE_CONTEXT_END(cuDevicePrimaryCtxRelease_v2, CUdevice)
RESASS_DEFINE_CONTEXT_END(cuDevicePrimaryCtxReset, CUdevice)
RESASS_DEFINE_CONTEXT_END(cuDevicePrimaryCtxReset_v2, CUdevice)
