// Small kernels whose machine code has each kind of code address that an edit must carry along.

#include <cassert>
#include <cstdio>

// One load, one store and a guarded exit.
extern "C" __global__ void scale(const int *in, int *out, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count)
    out[i] = in[i] * 0x1234;
}

// A jump table.
extern "C" __global__ void table(const int *in, int *out, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int x = in[i];
  asm volatile("{ targets: .branchtargets add, multiply, flip, shift;\n"
               "brx.idx %1, targets;\n"
               "add: add.s32 %0, %0, 77; bra done;\n"
               "multiply: mul.lo.s32 %0, %0, %0; bra done;\n"
               "flip: brev.b32 %0, %0; bra done;\n"
               "shift: popc.b32 %0, %0;\n"
               "done: }"
               : "+r"(x)
               : "r"(x & 3));
  out[i] = x;
}

static __device__ __noinline__ int collatzSteps(unsigned n) {
  int steps = 0;
  for (; n > 1; ++steps)
    n = n & 1 ? 3 * n + 1 : n / 2;
  return steps;
}

// Subroutines inside the kernel's section: the one above, and the slow path of division.
extern "C" __global__ void calls(const int *in, int *out, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float tiny = __int_as_float(in[i]) / __int_as_float(count);
  out[i] = collatzSteps(in[i]) + collatzSteps(in[i] + 1) + static_cast<int>(tiny);
}

__device__ __noinline__ int twice(int x) { return 2 * x; }
__device__ __noinline__ int negated(int x) { return -x; }
__device__ int (*operations[])(int) = {twice, negated};

// Calls through a pointer.
extern "C" __global__ void pointers(const int *in, int *out, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = operations[in[i] & 1](in[i]);
}

// Calls into the driver, and instructions that .nv.info lists.
extern "C" __global__ void services(const int *in, int *out, int count) {
  __shared__ int values[64];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  assert(count > 0);
  values[threadIdx.x % 64] = __shfl_xor_sync(~0u, in[i], 1);
  __syncthreads();
  if (in[i] < 0)
    printf("negative: %d\n", in[i]);
  out[i] = values[threadIdx.x % 64 ^ 32] + __reduce_add_sync(~0u, in[i]);
}

// A weak symbol with a mangled name.
template <int addend>
__global__ void offset(const int *in, int *out, int count) {
  out[threadIdx.x] = in[threadIdx.x] + addend;
}
template __global__ void offset<5>(const int *, int *, int);
template __global__ void offset<6>(const int *, int *, int);
