// C = alpha A B + beta C for row-major matrices of whole tiles, with nvcuda::wmma.

#include "Settings.h"

#include <mma.h>

using namespace nvcuda;

template <int rows, int columns>
__device__ void copyTile(Element (&tile)[rows][columns + 8], const Element *from, int leading) {
#pragma unroll
  for (int i = 0; i < rows * columns / 8; i += threads) {
    int row = (i + threadIdx.x) / (columns / 8), column = threadIdx.x % (columns / 8) * 8;
    reinterpret_cast<uint4 &>(tile[row][column]) =
        reinterpret_cast<const uint4 &>(from[row * leading + column]);
  }
}

extern "C" __global__ __launch_bounds__(threads) void tiled(const Element *a, const Element *b,
                                                            float *c, int, int, int k, int lda,
                                                            int ldb, int ldc, float alpha,
                                                            float beta) {
  __shared__ alignas(32) Element tileA[tileM][tileK + 8];
  __shared__ alignas(32) Element tileB[tileK][tileN + 8];
  int top = blockIdx.y * tileM, left = blockIdx.x * tileN;
  int row = threadIdx.x / 32 / warpsN * warpM, column = threadIdx.x / 32 % warpsN * warpN;

  using Accumulator = wmma::fragment<wmma::accumulator, 16, 16, 16, float>;
  Accumulator sums[warpM / 16][warpN / 16];
  for (auto &line : sums)
    for (Accumulator &sum : line)
      wmma::fill_fragment(sum, 0);

  for (int start = 0; start < k; start += tileK) {
    copyTile<tileM, tileK>(tileA, a + top * lda + start, lda);
    copyTile<tileK, tileN>(tileB, b + start * ldb + left, ldb);
    __syncthreads();
#pragma unroll
    for (int depth = 0; depth < tileK; depth += 16) {
      wmma::fragment<wmma::matrix_b, 16, 16, 16, Element, wmma::row_major> rights[warpN / 16];
#pragma unroll
      for (int n = 0; n < warpN / 16; ++n)
        wmma::load_matrix_sync(rights[n], &tileB[depth][column + 16 * n], tileN + 8);
#pragma unroll
      for (int m = 0; m < warpM / 16; ++m) {
        wmma::fragment<wmma::matrix_a, 16, 16, 16, Element, wmma::row_major> factor;
        wmma::load_matrix_sync(factor, &tileA[row + 16 * m][depth], tileK + 8);
#pragma unroll
        for (int n = 0; n < warpN / 16; ++n)
          wmma::mma_sync(sums[m][n], factor, rights[n], sums[m][n]);
      }
    }
    __syncthreads();
  }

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
