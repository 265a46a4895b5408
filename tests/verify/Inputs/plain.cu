// What the kernels of hopper.cu should compute, with nothing but loads, stores and arithmetic.

#include "common.h"

KERNEL staged(u32 *out, const u32 *in, int) {
  u32 t = threadIdx.x;
  out[t] = in[127 - t] + in[255 - t];
}

KERNEL ring(u32 *out, const u32 *in, int) {
  for (u32 i = threadIdx.x; i < 192; i += blockDim.x)
    out[i] = in[i ^ 31] + 1 + (i < 32 ? in[i ^ 31] + 1 : 0);
}

KERNEL tracked(u32 *out, const u32 *in, int) { out[threadIdx.x] = in[127 - threadIdx.x]; }

KERNEL paired(u32 *out, const u32 *in, int) {
  u32 t = threadIdx.x, other = blockIdx.x ^ 1;
  out[blockIdx.x * 128 + t] = in[t] + 3 * in[128 + other * 128 + t];
}

KERNEL product(u32 *out, const u32 *in, int) {
  for (u32 i = threadIdx.x; i < 64 * 128; i += 128) {
    int sum = 0;
    for (u32 k = 0; k < 16; ++k)
      sum += factor(in, i / 128, k) * factor(in, 64 + i % 128, k);
    out[i] = __float_as_uint(sum);
  }
}

KERNEL bytes(u32 *out, const u32 *in, int) {
  for (u32 i = threadIdx.x; i < 64 * 8; i += 128) {
    int sum = 0;
    for (u32 k = 0; k < 32; ++k)
      sum += ((const signed char *)in)[i / 8 * 32 + k] *
             ((const unsigned char *)in)[2048 + i % 8 * 32 + k];
    out[i] = sum;
  }
}

KERNEL lanes(u32 *out, const u32 *in, int) {
  u32 t = threadIdx.x, odd = 0, alike = 0, sum = 0, largest = 0, count = 0;
  for (u32 i = 0; i < 128; ++i) {
    u32 steps = collatz(in[i]);
    count += steps & 1;
    if (i / 32 != t / 32)
      continue;
    odd |= (steps & 1) << i % 32;
    alike |= (steps % 4 == collatz(in[t]) % 4) << i % 32;
    sum += (steps & 1) == (collatz(in[t]) & 1) ? steps : 0;
    largest = max(largest, steps);
  }
  out[t] = odd + 3 * alike + 5 * sum + 7 * largest + 11 * count + collatz(in[t ^ 5]);
  if (t == 0)
    out[128] += count;
}

KERNEL spaces(u32 *out, const u32 *in, int) {
  u32 t = threadIdx.x, i = in[t] % 8;
  out[t] = (t % 3 == 0 ? in[t + i] : t % 3 == 1 ? in[(t + i) % 128] + 1 : in[i] + 2) + i * i + 40;
}

KERNEL relay(u32 *out, const u32 *, int) { out[blockIdx.x] = gridDim.x - blockIdx.x; }
