// Symbols whose names and places depend on the file's path and on unrelated code.

#include <cstdio>

#ifdef UNRELATED
__constant__ int spare[3] = {1, 2, 3};
__global__ void unrelated(int **p) { printf("%p %d", *p = (int *)malloc(4), spare[**p]); }
#endif

namespace {
__device__ int visits = 3;
__constant__ float weights[4] = {1, 2, 3, 4};
__global__ void weigh(float *x) {
#pragma unroll 1
  for (int i = 0; i < visits; ++i)
    x[i] = weights[i] + weights[threadIdx.x];
}
} // namespace

void *keep() { return reinterpret_cast<void *>(weigh); }

__device__ const char *parities[] = {"even", "odd"};
__global__ void greet(int *p) { printf("%d is %s\n", *p, parities[*p & 1]); }
