#include "tests/gpu/TestKernels.h"

#include "runtime/Driver.h"
#include "tests/gpu/KernelArguments.h"
#include "verify/cases/Case.h"

// The compiled Kernels.cu is part of the program, so that there is one file to copy to a GPU host.
asm(".pushsection .rodata\n.balign 64\ntestKernelImage: .incbin \"" RESASS_TEST_KERNELS
    "\"\n.popsection");
extern "C" const char testKernelImage[];

namespace resass::gpu {

static_assert(poisonByte == cases::poisonByte);

void launchTestKernel(const char *name, std::array<unsigned, 3> grid, unsigned threads,
                      void *arguments) {
  static CUmodule module = nullptr;
  if (!module)
    RESASS_DRIVER_CALL(cuModuleLoadData, &module, testKernelImage);
  CUfunction function = nullptr;
  RESASS_DRIVER_CALL(cuModuleGetFunction, &function, module, name);
  RESASS_DRIVER_CALL(cuLaunchKernel, function, grid[0], grid[1], grid[2], threads, 1, 1, 0, nullptr,
                     &arguments, nullptr);
}

} // namespace resass::gpu
