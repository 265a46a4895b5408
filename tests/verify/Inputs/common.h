#pragma once

#define KERNEL extern "C" __global__ void
using u32 = unsigned;
using u64 = unsigned long long;

/// Small, so that sums of products are exact.
__device__ inline int factor(const u32 *in, u32 row, u32 k) {
  return int(in[row * 16 + k] % 7) - 3;
}

/// Takes each lane another time.
__device__ __noinline__ u32 collatz(u32 seed) {
  u32 steps = 0;
  for (u32 x = seed % 24 + 1; x != 1; ++steps)
    x = x & 1 ? 3 * x + 1 : x / 2;
  return steps;
}
