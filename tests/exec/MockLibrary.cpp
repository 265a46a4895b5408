// A library that loads code. Under its own name it stands for PyTorch, and a copy for a closed one
// or for the CUDA runtime.

#include <array>
#include <cuda.h>
#include <dlfcn.h>

namespace at {
struct Context {
  bool deterministicAlgorithms() const;
  bool isDeterministic = false;
};

bool Context::deterministicAlgorithms() const { return isDeterministic; }

Context &globalContext() {
  static Context context;
  return context;
}
} // namespace at

extern "C" {

void setDeterministic(bool isOn) { at::globalContext().isDeterministic = isOn; }

void *findInDriver(const char *symbol) { return dlsym(dlopen("libcuda.so.1", RTLD_NOW), symbol); }

/// As if it had compiled the image while it ran.
CUresult loadBuilt(decltype(&cuModuleLoadData) load, CUmodule *module, const char *image) {
  return load(module, image);
}

/// Room in the library's own memory, for an image that someone else then loads.
char *roomForImage() {
  alignas(8) static std::array<char, 1 << 16> room;
  return room.data();
}
}
