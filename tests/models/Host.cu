// A kernel whose code is overwritten by each probe's. It only has to claim enough room for code,
// and enough registers and shared memory, with the probes' parameters.

extern "C" __global__ void probe(const volatile unsigned *inputs, volatile unsigned *results,
                                 unsigned long long constant) {
  constexpr int count = 100;
  __shared__ __align__(1024) volatile unsigned shared[4096];
  unsigned words[count];
#pragma unroll
  for (int i = 0; i < count; ++i)
    words[i] = inputs[threadIdx.x + i];
  shared[threadIdx.x] = constant;
  __syncthreads();
  results[count] = shared[constant];
#pragma unroll
  for (int i = 0; i < count; ++i)
    results[i] = words[i];
}
