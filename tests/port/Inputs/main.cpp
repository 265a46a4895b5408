// Prints the kernels' results. With an argument, it also launches the one that can't be ported.

#include <cstdio>
#include <cuda_runtime_api.h>

int runFirst(bool profile);
int runSecond();

/// It takes room in memory and none in the file.
char zeros[1 << 20];

int main(int argc, char **) {
  int major = 0;
  cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0);
  if (major != 9) {
    std::puts("skipped: no Hopper GPU was found");
    return 77;
  }
  int second = runSecond(), first = runFirst(argc > 1);
  std::printf("%d %d\n", first, second + zeros[argc]);
}
