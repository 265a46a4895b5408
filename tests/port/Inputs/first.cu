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

extern "C" __global__ void profiled(char offset, int count) {
  asm volatile("pmevent 1;");
  total = offset + count;
}

/// -6048, unless a kernel fails. Like many programs, it doesn't check its launches.
int runFirst(bool profile) {
  int value = 3;
  cudaMemcpyToSymbol(factor, &value, sizeof value);
  add<<<1, 64>>>();
  negate<<<1, 1>>>();
  if (profile)
    profiled<<<2, 64>>>(1, 10);
  return cudaMemcpyFromSymbol(&value, total, sizeof value) == cudaSuccess ? value : 0;
}
