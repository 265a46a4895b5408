// resass-run-edited [ORIGINAL EDITED]...: runs the kernels of Inputs/kernels.cu from both cubins on
// a Hopper GPU, and checks that each edited one gives 1000 more. Without such a GPU it exits
// with 77.

#include "runtime/Driver.h"

#include <algorithm>
#include <climits>
#include <iostream>
#include <numeric>
#include <vector>

static constexpr int threads = 64, addend = 1000, skipped = 77;

static bool openHopper() try {
  CUdevice device = 0;
  CUcontext context = nullptr;
  int major = 0;
  RESASS_DRIVER_CALL(cuInit, 0);
  RESASS_DRIVER_CALL(cuDeviceGet, &device, 0);
  RESASS_DRIVER_CALL(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                     device);
  RESASS_DRIVER_CALL(cuDevicePrimaryCtxRetain, &context, device);
  RESASS_DRIVER_CALL(cuCtxSetCurrent, context);
  return major == 9;
} catch (const resass::runtime::DriverError &) {
  return false;
}

static std::vector<int> runKernel(const char *path, const char *name) {
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  RESASS_DRIVER_CALL(cuModuleLoad, &module, path);
  RESASS_DRIVER_CALL(cuModuleGetFunction, &kernel, module, name);

  std::vector<int> values(threads);
  std::iota(values.begin(), values.end(), 1);
  // One thread calls printf.
  values[5] = INT_MIN;
  CUdeviceptr in = 0, out = 0;
  size_t bytes = sizeof(int) * threads;
  RESASS_DRIVER_CALL(cuMemAlloc, &in, bytes);
  RESASS_DRIVER_CALL(cuMemAlloc, &out, bytes);
  RESASS_DRIVER_CALL(cuMemcpyHtoD, in, values.data(), bytes);
  RESASS_DRIVER_CALL(cuMemsetD8, out, 0xcd, bytes);
  int count = threads;
  void *arguments[] = {&in, &out, &count};
  RESASS_DRIVER_CALL(cuLaunchKernel, kernel, 1, 1, 1, threads, 1, 1, 0, nullptr, arguments,
                     nullptr);
  RESASS_DRIVER_CALL(cuMemcpyDtoH, values.data(), out, bytes);
  RESASS_DRIVER_CALL(cuMemFree, in);
  RESASS_DRIVER_CALL(cuMemFree, out);
  RESASS_DRIVER_CALL(cuModuleUnload, module);
  return values;
}

int main(int argc, char **argv) try {
  if (!openHopper()) {
    std::cout << "skipped: edited kernels were not run, because there is no Hopper GPU\n";
    return skipped;
  }
  bool passed = true;
  for (int i = 1; i + 1 < argc; i += 2)
    for (const char *name :
         {"scale", "table", "calls", "pointers", "services", "_Z6offsetILi5EEvPKiPii"}) {
      std::cout << argv[i + 1] << ' ' << name << ": " << std::flush;
      bool agrees = std::ranges::equal(runKernel(argv[i], name), runKernel(argv[i + 1], name),
                                       [](unsigned a, unsigned b) { return b - a == addend; });
      std::cout << (agrees ? "as expected" : "WRONG") << std::endl;
      passed &= agrees;
    }
  return passed ? 0 : 1;
} catch (const std::exception &error) {
  std::cout << error.what() << '\n';
  return 1;
}
