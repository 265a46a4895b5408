// Ampere's copies and products, as inline PTX.

#pragma once

#include "Settings.h"

__device__ inline unsigned sharedAddress(const void *pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

/// Copies 16 bytes, or fills them with zeros.
__device__ inline void copyAsync(void *to, const void *from, bool valid) {
  asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(sharedAddress(to)),
               "l"(from), "r"(valid ? 16 : 0));
}

__device__ inline void commitCopies() { asm volatile("cp.async.commit_group;"); }

template <int pending>
__device__ inline void awaitCopies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(pending));
}

template <bool transposed>
__device__ inline void loadMatrices(unsigned (&to)[4], const void *row) {
  if constexpr (transposed)
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(sharedAddress(row)));
  else
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(sharedAddress(row)));
}

#define MMA(kind, sum)                                                                             \
  asm volatile("mma.sync.aligned." kind " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "          \
               "{%0, %1, %2, %3};"                                                                 \
               : sum(c[0]), sum(c[1]), sum(c[2]), sum(c[3])                                        \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

/// Adds a product of 16 rows, 8 columns and 32 bytes of depth.
__device__ inline void multiply(float (&c)[4], const unsigned *a, const unsigned *b) {
  if constexpr (std::is_same_v<Element, __half>)
    MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f");
  else
    MMA("m16n8k16.row.col.f32.bf16.bf16.f32", "+f");
}

__device__ inline void multiply(int (&c)[4], const unsigned *a, const unsigned *b) {
  MMA("m16n8k32.row.col.satfinite.s32.s8.s8.s32", "+r");
}

#undef MMA
