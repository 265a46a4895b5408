#pragma once

#include <array>

namespace resass::gpu {

/// Launches the kernel `name` of Kernels.cu on the default stream.
void launchTestKernel(const char *name, std::array<unsigned, 3> grid, unsigned threads,
                      void *arguments);

} // namespace resass::gpu
