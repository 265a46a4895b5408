// What single PTX statements don't draw: calls, jump tables, divergence and library code.

#include <cassert>
#include <cooperative_groups.h>
#include <cstdio>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

__constant__ int table[256];
__constant__ double weights[16];

__device__ __noinline__ int twice(int x) { return 2 * x; }
__device__ __noinline__ int fibonacci(int n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}
__device__ int (*functions[2])(int) = {twice, fibonacci};

struct Shape {
  __device__ virtual float area(float side) const { return side * side; }
};

__global__ void calls(int *data, int which, const Shape *shape) {
  int x = data[threadIdx.x];
  assert(x >= 0);
  x = functions[which & 1](x) + functions[x & 1](which) + shape->area(x);
  if (x == 7)
    printf("%d\n", x);
  free(malloc(x));
  data[threadIdx.x] = x;
}

__device__ __forceinline__ int choose(int key, int x) {
  switch (key) {
  case 0:
    return __sinf(x);
  case 1:
    return x / key + table[x & 255];
  case 2:
    return __popc(x);
  case 3:
    return atomicAdd_system(reinterpret_cast<int *>(x * 8ll), 1);
  case 4:
    return __shfl_xor_sync(__activemask(), x, 1);
  case 5:
    return weights[x & 15];
  case 6:
    return __funnelshift_l(x, x, key);
  case 7:
    return clock();
  case 8:
    return __byte_perm(x, 5, 0x3120);
  case 9:
    return sqrtf(x);
  default:
    return -1;
  }
}

__global__ void jumpTables(int *data, int key) {
  int x = data[threadIdx.x];
  data[threadIdx.x] = choose(key, x) + choose(x, key) + table[key] + table[blockIdx.x];
}

__global__ void divergence(int *data, int *lock, int n) {
  __shared__ int shared[256];
  int local[16];
  for (int i = 0; i < n; ++i) {
    for (int j = threadIdx.x; j < data[i]; j += 32) {
      if (data[j] == 3)
        goto done;
      if (data[j] & 1)
        continue;
      local[j & 15] = shared[j & 255] + __ballot_sync(data[j + 1], j > n);
    }
    while (atomicCAS(lock, 0, 1))
      __nanosleep(32);
    atomicAdd(&shared[i], 1);
    __threadfence();
    atomicExch(lock, 0);
  }
done:
  data[threadIdx.x] = __syncthreads_count(local[n & 15]);
  cooperative_groups::this_grid().sync();
  data[0] = cooperative_groups::coalesced_threads().thread_rank();
}

__global__ void arithmetic(double *d, float *f, __int128 *wide, __half2 *h, __nv_bfloat162 *b,
                           long long n, unsigned m) {
  int i = threadIdx.x;
  d[i] = pow(d[i], 1.7) + sin(d[i + 1]) / erf(d[i + 2]) + fmod(d[i + 3], 3.0) + llrint(d[i + 4]);
  f[i] = tanf(f[i]) + powf(f[i + 1], f[i + 2]) + lgammaf(f[i + 3]) + rintf(f[i + 4] / f[i + 5]);
  wide[i] = wide[i] * wide[i + 1] + (wide[i + 2] << m) - wide[i + 3] / n;
  h[i] = __hfma2(__lowhigh2highlow(h[i]), __high2half2(h[i + 1]), h2exp(h[i + 2])) / h[i + 3];
  b[i] = __hmax2(b[i] * __low2bfloat162(b[i + 1]), -b[i + 2]) + h2sqrt(b[i + 3]);
  // The same in every lane, for the uniform datapath.
  unsigned u = __brev(m) + __clz(m * blockIdx.x) + __popc(m ^ blockIdx.y) + __umulhi(m, n);
  d[n * blockIdx.x + (n >> m) + (u > m ? u : n % 7)] = min(m, blockIdx.z);
}

__global__ void packedLanes(int *data) {
  int a = data[threadIdx.x], b = data[threadIdx.x + 32], c = data[threadIdx.x + 64];
  bool high, low;
  int x =
      __vimax3_s32(a, b, c) + __viaddmin_s16x2_relu(a, b, c) + __vibmax_s16x2(a, b, &high, &low);
  x += high ? a : low ? b : c;
  x += __vibmin_u32(a, c, &high);
  data[threadIdx.x] = high ? x : __vsadu4(a, b) + __vcmpgts4(a, c);
}
