// What the steps of exec-client share.
#pragma once

#include <algorithm>
#include <cuda.h>
#include <dlfcn.h>
#include <string>

inline std::string route;
/// Whether a launch has a whole warp, and not one thread more than its elements.
inline bool warps;
inline CUcontext context;
inline CUmodule module;
inline CUlibrary library;
inline CUfunction function;
inline thread_local CUstream stream;

template <typename Function>
Function *find(Function *linked, const char *symbol, const char *family, cuuint64_t flags = 0) {
  void *driver = dlopen("libcuda.so.1", RTLD_NOW);
  void *found = route == "dlsym" ? dlsym(driver, symbol) : reinterpret_cast<void *>(linked);
  if (route == "proc") {
    // As the CUDA runtime does, it first asks the lookup function for itself.
    found = dlsym(driver, "cuGetProcAddress_v2");
    for (const char *name : {"cuGetProcAddress", family})
      reinterpret_cast<decltype(&cuGetProcAddress)>(found)(name, &found, 12040, flags, nullptr);
  }
  return reinterpret_cast<Function *>(found);
}

#define SPELL(name) #name
#define FIND(name) find(name, SPELL(name), #name)

inline void check(CUresult result) {
  if (result == CUDA_SUCCESS)
    return;
  std::printf("error %d\n", result);
  std::exit(9);
}

/// The parameters of the kernels, and the memory behind them.
struct Call {
  explicit Call(int count) : count(count) {
    check(cuMemAllocHost(reinterpret_cast<void **>(&out), 2 * room * sizeof(float)));
    std::fill_n(in = std::fill_n(out, room, 0), room, 1);
  }

  const char *outcome(CUstream on = stream) const {
    check(cuStreamSynchronize(on));
    if (std::count(out, out + count, out[0]) != count || out[count] != 0)
      return "corrupt";
    return out[0] == 2 ? "original" : out[0] == 2.0001F ? "converted" : "corrupt";
  }

  CUresult launch(decltype(&cuLaunchKernel) with = FIND(cuLaunchKernel), CUstream on = stream) {
    return with(function, 1, 1, 1, warps ? 32 : count + 1, 1, 1, 0, on, arguments, nullptr);
  }

  static constexpr int room = 256;
  float *out = nullptr, *in = nullptr;
  int count;
  void *arguments[3] = {static_cast<void *>(&out), static_cast<void *>(&in), &count};
};

/// `how` is `node`, `stream`, `per-thread`, or `beside` for a plain launch during the capture.
void launchInGraph(const std::string &how);
/// Reads, edits or updates a captured graph, and prints a line for each launch of it.
void editGraph(const std::string &how);
