// Turns a block's sums into results and stores them, directly or through shared memory.

#pragma once

#include "Operands.h"

template <typename Stride>
struct Epilogue {
  Result *c;
  const Result *source, *bias;
  const float *rowScale, *columnScale;
  Stride leading;
  int rows, columns;
  float alpha, beta;

  /// `scratch` is shared memory of `bytes` that no warp and no copy still uses.
  template <int bytes>
  __device__ void store(const Sums &sums, int top, int left, void *scratch) const {
    if constexpr (staged) {
      static_assert(!staged || sizeof(Strip) <= bytes);
      storeStrips(sums, top, left, *static_cast<Strip *>(scratch));
    } else {
      storePairs(sums, top, left);
    }
  }

private:
  template <typename T, int count>
  struct alignas(sizeof(T) * count > 16 ? 16 : sizeof(T) * count) Vector {
    T at[count];
  };

  /// Eight rows of each warp.
  using Strip = Sum[8 * warpsM][tileN + 8];

  template <int count>
  __device__ void finish(Vector<Sum, count> sums, int row, int column) const {
    if (row >= rows || column >= columns)
      return;
    using Results = Vector<Result, count>;
    Results results, old = {}, shift = {};
    if (hasBeta && beta != 0)
      old = *reinterpret_cast<const Results *>(source + row * leading + column);
    if (hasBias)
      shift = *reinterpret_cast<const Results *>(bias + column);
#pragma unroll
    for (int i = 0; i < count; ++i) {
      float value = sums.at[i];
      if (hasScales)
        value *= rowScale[row] * columnScale[column + i];
      if (hasAlpha)
        value *= alpha;
      if (hasBias)
        value += float(shift.at[i]);
      if (hasBeta)
        value += beta * float(old.at[i]);
      results.at[i] = Result(hasRelu ? fmaxf(value, 0) : value);
    }
    *reinterpret_cast<Results *>(c + row * leading + column) = results;
  }

  __device__ void storePairs(const Sums &sums, int top, int left) const {
    int row = top + warpRow() + threadIdx.x % 32 / 4;
    int column = left + warpColumn() + threadIdx.x % 4 * 2;
#pragma unroll
    for (int m = 0; m < warpM / 8; ++m) {
#pragma unroll
      for (int n = 0; n < warpN / 8; ++n) {
        const Sum *pair = &sums[m / 2][n][m % 2 * 2];
        finish<2>({pair[0], pair[1]}, row + 8 * m, column + 8 * n);
      }
    }
  }

  __device__ void storeStrips(const Sums &sums, int top, int left, Strip &strip) const {
    constexpr int width = 16 / sizeof(Result), perLine = tileN / width;
    static_assert(!staged || 8 * warpsM * perLine % threads == 0);
    Sum *own = &strip[warpRow() / warpM * 8 + threadIdx.x % 32 / 4][warpColumn()];
#pragma unroll
    for (int m = 0; m < warpM / 8; ++m) {
      __syncthreads();
#pragma unroll
      for (int n = 0; n < warpN / 8; ++n) {
        const Sum *pair = &sums[m / 2][n][m % 2 * 2];
        reinterpret_cast<Vector<Sum, 2> *>(own + 8 * n)[threadIdx.x % 4] = {pair[0], pair[1]};
      }
      __syncthreads();
#pragma unroll
      for (int i = 0; i < 8 * warpsM * perLine; i += threads) {
        int line = (i + threadIdx.x) / perLine, column = threadIdx.x % perLine * width;
        finish(reinterpret_cast<Vector<Sum, width> &>(strip[line][column]),
               top + line / 8 * warpM + 8 * m + line % 8, left + column);
      }
    }
  }
};
