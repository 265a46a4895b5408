// Kernels whose interface `recompile` must keep, and kernels that it must decline.

__constant__ char flags[3] = {1, 2, 3};
__constant__ double weights[2] = {0.5, 0.25};
__device__ int total;
__device__ int *where = &total;

struct alignas(16) Wide {
  int words[8];
};

extern "C" __global__ void __launch_bounds__(64)
    scatter(char shift, short step, Wide wide, double *out) {
  __shared__ int staged[40];
  staged[threadIdx.x % 40] = wide.words[step & 7] + shift;
  __syncthreads();
  out[threadIdx.x] = staged[39 - threadIdx.x % 40] * weights[step & 1] + flags[1];
  atomicAdd(where, 1);
}

__device__ __noinline__ int twice(int x) { return 2 * x; }
__device__ __noinline__ int square(int x) { return x * x; }
__device__ int (*table[2])(int) = {twice, square};

extern "C" __global__ void dispatch(int *data) {
  data[threadIdx.x] = table[data[threadIdx.x] & 1](static_cast<int>(threadIdx.x));
}

#ifdef DECLINED
// Parameters begin at a multiple of 32 on sm_80, and at an odd multiple of 16 on sm_90.
struct alignas(32) Aligned {
  int *data;
};

extern "C" __global__ void spaced(int value, Aligned aligned) { *aligned.data = value; }

extern "C" __global__ void profiled() { asm volatile("pmevent 1;"); }
#endif
