// C = alpha A B + beta C for row-major matrices of whole tiles, with nvcuda::wmma. With several
// stages the step's number picks one, and with none the fragments come straight from global memory.

#include "Settings.h"

#include <cuda_pipeline.h>
#include <mma.h>

using namespace nvcuda;
using Size = std::conditional_t<SET_LONG_K, size_t, int>;

template <int rows, int columns>
__device__ void copyTile(Element (&tile)[rows][columns + 8], const Element *from, int leading) {
#pragma unroll
  for (int i = 0; i < rows * columns / 8; i += threads) {
    int row = (i + threadIdx.x) / (columns / 8), column = threadIdx.x % (columns / 8) * 8;
    if constexpr (stages > 1)
      __pipeline_memcpy_async(&tile[row][column], &from[row * leading + column], sizeof(uint4));
    else
      reinterpret_cast<uint4 &>(tile[row][column]) =
          reinterpret_cast<const uint4 &>(from[row * leading + column]);
  }
}

extern "C" __global__ __launch_bounds__(threads) void tiled(const Element *a, const Element *b,
                                                            float *c, int, int, Size k, int lda,
                                                            int ldb, int ldc, float alpha,
                                                            float beta) {
  int top = blockIdx.y * tileM, left = blockIdx.x * tileN;
  int row = threadIdx.x / 32 / warpsN * warpM, column = threadIdx.x / 32 % warpsN * warpN;

  using Accumulator = wmma::fragment<wmma::accumulator, 16, 16, 16, float>;
  Accumulator sums[warpM / 16][warpN / 16];
  for (auto &line : sums)
    for (Accumulator &sum : line)
      wmma::fill_fragment(sum, 0);

  auto multiply = [&](const Element *lefts, int leftStep, const Element *rights, int rightStep) {
#pragma unroll
    for (int depth = 0; depth < tileK; depth += 16) {
      wmma::fragment<wmma::matrix_b, 16, 16, 16, Element, wmma::row_major> seconds[warpN / 16];
#pragma unroll
      for (int n = 0; n < warpN / 16; ++n)
        wmma::load_matrix_sync(seconds[n], rights + depth * rightStep + column + 16 * n, rightStep);
#pragma unroll
      for (int m = 0; m < warpM / 16; ++m) {
        wmma::fragment<wmma::matrix_a, 16, 16, 16, Element, wmma::row_major> first;
        wmma::load_matrix_sync(first, lefts + (row + 16 * m) * leftStep + depth, leftStep);
#pragma unroll
        for (int n = 0; n < warpN / 16; ++n)
          wmma::mma_sync(sums[m][n], first, seconds[n], sums[m][n]);
      }
    }
  };

#if SET_STAGES == 0
  for (Size start = 0; start < k; start += tileK)
    multiply(a + top * lda + start, lda, b + start * ldb + left, ldb);
#else
  __shared__ alignas(32) Element tileA[stages][tileM][tileK + 8];
  __shared__ alignas(32) Element tileB[stages][tileK][tileN + 8];
  int steps = k / tileK;
  auto fetch = [&](int step) {
    if (step < steps) {
      copyTile<tileM, tileK>(tileA[step % stages], a + top * lda + step * tileK, lda);
      copyTile<tileK, tileN>(tileB[step % stages], b + step * tileK * ldb + left, ldb);
    }
    __pipeline_commit();
  };
  for (int step = 0; step < stages - 1; ++step)
    fetch(step);
  for (int step = 0; step < steps; ++step) {
    fetch(step + stages - 1);
    __pipeline_wait_prior(stages - 1);
    __syncthreads();
    multiply(tileA[step % stages][0], tileK + 8, tileB[step % stages][0], tileN + 8);
    __syncthreads();
  }
#endif

#pragma unroll
  for (int m = 0; m < warpM / 16; ++m) {
#pragma unroll
    for (int n = 0; n < warpN / 16; ++n) {
      float *corner = c + (top + row + 16 * m) * ldc + left + column + 16 * n;
      Accumulator result;
      wmma::load_matrix_sync(result, corner, ldc, wmma::mem_row_major);
#pragma unroll
      for (int i = 0; i < result.num_elements; ++i)
        result.x[i] = alpha * sums[m][n].x[i] + beta * result.x[i];
      wmma::store_matrix_sync(corner, result, ldc, wmma::mem_row_major);
    }
  }
}
