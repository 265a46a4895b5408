// Kernels that use what the CPU machine models. `mode` plants a fault or picks a layout.

#include "common.h"

#include <cuda_fp16.h>

#define PTX(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")

__device__ u32 at(const void *shared) { return __cvta_generic_to_shared(shared); }

__device__ void copyWord(u32 *to, const u32 *from) {
  PTX("cp.async.ca.shared.global [%0], [%1], 4;", "r"(at(to)), "l"(from));
}

__device__ void initialize(u64 *barrier, u32 count) {
  PTX("mbarrier.init.shared.b64 [%0], %1;", "r"(at(barrier)), "r"(count));
}

__device__ void expect(u64 *barrier, u32 bytes) {
  PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;", "r"(at(barrier)), "r"(bytes));
}

__device__ void arrive(u64 *barrier) {
  PTX("mbarrier.arrive.shared.b64 _, [%0];", "r"(at(barrier)));
}

__device__ void await(u64 *barrier, u32 parity) {
  PTX("{.reg .pred p; L: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra L;}",
      "r"(at(barrier)), "r"(parity));
}

KERNEL staged(u32 *out, const u32 *in, int mode) {
  __shared__ u32 stage[3][128];
  u32 t = threadIdx.x;
  for (u32 i = 0; i < 2; ++i) {
    copyWord(&stage[i][t], in + 128 * i + t + (mode == 1 ? 4096 - 255 : 0));
    PTX("cp.async.commit_group;");
  }
  if (mode == 2)
    stage[1][t] = 0;
  if (mode == 3)
    PTX("cp.async.wait_group 1;");
  else
    PTX("cp.async.wait_group 0;");
  if (mode == 4 && t < 32)
    PTX("barrier.sync 1;");
  if (mode != 5)
    __syncthreads();
  if (mode == 8 && t == 77)
    __trap();
  out[t] = stage[0][127 - t] + stage[mode == 6 ? 2 : mode == 7 ? 3 : 1][127 - t];
}

/// Warp 1 loads six chunks through two stages. Warp 0 turns each round and stores it.
KERNEL ring(u32 *out, const u32 *in, int mode) {
  __shared__ alignas(16) u32 stage[2][32], result[32];
  __shared__ u64 full[2], empty[2];
  u32 t = threadIdx.x;
  for (u32 i = 0; t == 0 && i < 2; ++i) {
    initialize(&full[i], 1);
    initialize(&empty[i], 32);
  }
  __syncthreads();
  for (u32 i = 0; i < 6; ++i) {
    if (t == 32) {
      await(&empty[i % 2], i / 2 % 2 ^ 1);
      if (mode == 7)
        PTX("fence.proxy.async;");
      expect(&full[i % 2], mode == 2 ? 144 : 128);
      PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 128, "
          "[%2];",
          "r"(at(stage[i % 2])), "l"(in + 32 * i), "r"(at(&full[i % 2])));
    } else if (t < 32) {
      await(&full[i % 2], mode == 3 ? 1 : i / 2 % 2);
      if (mode == 1)
        arrive(&empty[i % 2]);
      u32 word = stage[i % 2][31 - t] + 1;
      if (mode != 6)
        result[t] = word;
      if (mode == 5)
        arrive(&empty[i % 2]);
      if (mode != 7)
        PTX("fence.proxy.async;");
      if (mode == 6)
        result[t] = word;
      if (mode != 1 && mode != 5)
        arrive(&empty[i % 2]);
      __syncwarp();
      if (t == 0) {
        if (mode == 7)
          PTX("fence.proxy.async;");
        PTX("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 128;", "l"(out + 32 * i),
            "r"(at(result)));
        PTX("cp.async.bulk.commit_group;");
        if (mode != 4)
          PTX("cp.async.bulk.wait_group 0;");
      }
      if (t == 0 && i == 0) {
        PTX("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%0], [%1], 128;", "l"(out),
            "r"(at(result)));
        PTX("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;");
      }
      __syncwarp();
    }
  }
}

KERNEL tracked(u32 *out, const u32 *in, int mode) {
  __shared__ u32 stage[128];
  __shared__ u64 barrier;
  u32 t = threadIdx.x;
  if (t == 0)
    initialize(&barrier, 128);
  __syncthreads();
  copyWord(&stage[t], in + t);
  if (t < 64) {
    PTX("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];", "r"(at(&barrier)));
  } else {
    if (mode != 1)
      PTX("cp.async.mbarrier.arrive.shared.b64 [%0];", "r"(at(&barrier)));
    arrive(&barrier);
  }
  await(&barrier, 0);
  out[t] = stage[127 - t];
}

/// One block loads for both, and each sends the other its own words.
extern "C" __global__ __cluster_dims__(2) void paired(u32 *out, const u32 *in, int mode) {
  __shared__ alignas(16) u32 common[128], received[128];
  __shared__ u64 barrier;
  u32 t = threadIdx.x, target, counter;
  if (t == 0) {
    initialize(&barrier, 1);
    expect(&barrier, 1024);
  }
  PTX("barrier.cluster.arrive; barrier.cluster.wait;");
  if (t == 0 && blockIdx.x % 2 == 0)
    PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster "
        "[%0], [%1], 512, [%2], %3;",
        "r"(at(common)), "l"(in), "r"(at(&barrier)), "h"((unsigned short)(mode == 1 ? 1 : 3)));
  u32 other = (blockIdx.x ^ 1) % 2;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(target) : "r"(at(&received[t])), "r"(other));
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(counter) : "r"(at(&barrier)), "r"(other));
  PTX("st.async.shared::cluster.mbarrier::complete_tx::bytes.b32 [%0], %1, [%2];", "r"(target),
      "r"(in[128 + blockIdx.x * 128 + t]), "r"(counter));
  await(&barrier, 0);
  out[blockIdx.x * 128 + t] = common[t] + 3 * received[t];
  PTX("barrier.cluster.arrive; barrier.cluster.wait;");
}

/// Lays `rows` rows of 16 halves out in lines of 16 << swizzle bytes, and returns the descriptor.
__device__ u64 place(char *tile, const u32 *in, u32 first, u32 rows, u32 swizzle, bool transposed) {
  u32 line = 16 << swizzle, group = 8 * line, panel = (transposed ? 2 : rows / 8) * group;
  for (u32 i = threadIdx.x; i < rows * 16; i += 128) {
    u32 across = transposed ? i % 16 : i / 16, along = 2 * (transposed ? i / 16 : i % 16);
    u32 offset = across * line + along / line * panel + along % line;
    offset ^= offset / 128 % (line / 16) * 16;
    *(__half *)(tile + offset) = __int2half_rn(factor(in, first + i / 16, i % 16));
  }
  bool swaps = transposed && !swizzle;
  return at(tile) % 0x40000 / 16 | (swaps ? group : panel) / 16 << 16 |
         u64((swaps ? panel : group) / 16) << 32 | u64(-swizzle % 4) << 62;
}

#define SUMS4(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define SUMS16(i) SUMS4(i), SUMS4(i + 4), SUMS4(i + 8), SUMS4(i + 12)
#define PRODUCT(layouts)                                                                           \
  asm volatile("wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 "    \
               "{%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,"   \
               "%22,%23,%24,%25,%26,%27,%28,%29,%30,%31,%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,"  \
               "%42,%43,%44,%45,%46,%47,%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,"  \
               "%62,%63}, %64, %65, 1, " layouts "; wgmma.commit_group.sync.aligned; "             \
               "wgmma.wait_group.sync.aligned 0;"                                                  \
               : SUMS16(0), SUMS16(16), SUMS16(32), SUMS16(48)                                     \
               : "l"(a), "l"(b)                                                                    \
               : "memory")

/// The place of a thread's sum `i` among 64 rows of `n`.
__device__ u32 sumAt(u32 i, u32 n) {
  u32 t = threadIdx.x;
  return (t / 32 * 16 + t % 32 / 4 + i / 2 % 2 * 8) * n + i / 4 * 8 + t % 4 * 2 + i % 2;
}

/// `mode` is the swizzle from 0 to 3, plus 4 to transpose both factors.
KERNEL product(u32 *out, const u32 *in, int mode) {
  __shared__ alignas(1024) char first[64 * 128], second[128 * 128];
  u64 a = place(first, in, 0, 64, mode % 4, mode / 4);
  u64 b = place(second, in, 64, 128, mode % 4, mode / 4);
  PTX("fence.proxy.async;");
  __syncthreads();
  float d[64] = {};
  if (mode / 4)
    PRODUCT("-1, -1, 1, 1");
  else
    PRODUCT("1, 1, 0, 0");
#pragma unroll
  for (u32 i = 0; i < 64; ++i)
    out[sumAt(i, 128)] = __float_as_uint(d[i] + 0.0F);
}

/// Signed bytes in registers times unsigned ones in shared memory.
KERNEL bytes(u32 *out, const u32 *in, int mode) {
  __shared__ alignas(128) u32 second[64];
  u32 t = threadIdx.x, d[4];
  if (t < 64)
    second[t / 4 % 2 * 32 + t / 8 * 4 + t % 4] = in[512 + t];
  if (mode != 1)
    PTX("fence.proxy.async;");
  __syncthreads();
  const u32 *a = in + (t / 32 * 16 + t % 32 / 4) * 8 + t % 4;
  asm volatile("wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.u8 "
               "{%0,%1,%2,%3}, {%4,%5,%6,%7}, %8, 0; wgmma.commit_group.sync.aligned; "
               "wgmma.wait_group.sync.aligned 0;"
               : "=r"(d[0]), "=r"(d[1]), "=r"(d[2]), "=r"(d[3])
               : "r"(a[0]), "r"(a[64]), "r"(a[4]), "r"(a[68]),
                 "l"(u64(at(second) % 0x40000 / 16 | 8 << 16))
               : "memory");
  for (u32 i = 0; i < 4; ++i)
    out[sumAt(i, 8)] = d[i];
}

/// The lanes part in a call and in a branch, and must meet again.
KERNEL lanes(u32 *out, const u32 *in, int) {
  u32 t = threadIdx.x, steps = collatz(in[t]), odd = __ballot_sync(~0U, steps & 1), sum;
  if (steps & 1) {
    sum = __reduce_add_sync(odd, steps);
    atomicAdd(&out[128], 1);
  } else {
    sum = __reduce_add_sync(~odd, collatz(in[t] + 24 * (in[t] < 1000)));
  }
  out[t] = odd + 3 * __match_any_sync(~0U, steps % 4) + 5 * sum +
           7 * __reduce_max_sync(~0U, steps) + 11 * __syncthreads_count(steps & 1) +
           __shfl_xor_sync(~0U, steps, 5);
}

__constant__ u32 squares[8] = {0, 1, 4, 9, 16, 25, 36, 49};
__device__ u32 bias = 40;
__device__ u32 *biasPointer = &bias;

/// One load reads global, shared and local memory.
KERNEL spaces(u32 *out, const u32 *in, int) {
  __shared__ u32 shared[136];
  u32 t = threadIdx.x, i = in[t] % 8, local[8];
  shared[t] = in[t] + 1;
  for (u32 j = 0; j < 8; ++j) {
    local[j] = in[j] + 2;
    shared[128 + j] = in[j] + 1;
  }
  __syncthreads();
  const u32 *chosen = t % 3 == 0 ? in + t : t % 3 == 1 ? shared + t : local;
  asm("" : "+l"(chosen));
  out[t] = chosen[i] + squares[i] + *biasPointer;
}

/// Each block waits for the next.
KERNEL relay(volatile u32 *out, const u32 *, int mode) {
  u32 next = blockIdx.x + 1, count = 0;
  if (next < gridDim.x + mode)
    while ((count = out[next % gridDim.x]) == ~0U) {
    }
  out[blockIdx.x] = count + 1;
}
