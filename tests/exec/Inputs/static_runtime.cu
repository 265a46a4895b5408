// A program with a static CUDA runtime. It launches once before and once after a reset.

#include <cstdio>

extern "C" __global__ void scale(float *out, const float *in, int count) {
  if (threadIdx.x < count)
    out[threadIdx.x] = 2 * in[threadIdx.x];
}

int main() {
  for (int round = 0; round < 2; ++round) {
    float *numbers = nullptr;
    if (cudaMallocHost(&numbers, 2 * sizeof(float)) != cudaSuccess)
      return 1;
    numbers[1] = 1;
    scale<<<1, 32>>>(numbers, numbers + 1, 1);
    if (cudaGetLastError() != cudaSuccess || cudaDeviceSynchronize() != cudaSuccess)
      return 1;
    std::printf("%g\n", numbers[0]);
    cudaDeviceReset();
  }
}
