// Kernels that share variables with each other and with the host, and one that can't be ported.

__constant__ int factor;
__device__ int total;

extern "C" __global__ void add() {
  __shared__ int staged[64];
  staged[threadIdx.x] = factor * static_cast<int>(threadIdx.x);
  __syncthreads();
  atomicAdd(&total, staged[63 - threadIdx.x]);
}

extern "C" __global__ void negate() { total = -total; }

__device__ __noinline__ int fibonacci(int x) {
  return x < 2 ? x : fibonacci(x - 1) + fibonacci(x - 2);
}

extern "C" __global__ void recursive(char offset, int count) { total = offset + fibonacci(count); }

/// -6048, unless a kernel fails. Like many programs, it doesn't check its launches.
int runFirst(bool recurse) {
  int value = 3;
  cudaMemcpyToSymbol(factor, &value, sizeof value);
  add<<<1, 64>>>();
  negate<<<1, 1>>>();
  if (recurse)
    recursive<<<2, 64>>>(1, 10);
  return cudaMemcpyFromSymbol(&value, total, sizeof value) == cudaSuccess ? value : 0;
}
