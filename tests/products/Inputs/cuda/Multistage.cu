// A product in the manner of CUTLASS's kernels for Ampere: a ring of stages that cp.async fills,
// with the copies spread over a step's slices, and fragments loaded one slice ahead.

#include "Epilogue.h"

struct Params {
  int m, n, k;
  int tilesM, tilesN;
  /// Neighbouring blocks take 2^shift columns of tiles.
  int shift;
  const Element *a, *b;
  Result *c;
  const Result *source, *bias;
  const float *rowScale, *columnScale;
  int64_t lda, ldb, ldc;
  int64_t batchA, batchB, batchC;
  float alpha, beta;
};

/// Starts one of `parts` parts of a tile's copies.
template <int parts, typename Tile>
__device__ void copyPart(Tile &tile, Reader<Tile, int64_t> &reader, int part) {
  constexpr int share = (Tile::copies + parts - 1) / parts;
#pragma unroll
  for (int i = part * share; i < (part + 1) * share; ++i)
    if (i < Tile::copies)
      copyAsync(&tile.own(i), reader.address(i), reader.valid(i));
  if (part == parts - 1)
    reader.advance();
}

extern "C" __global__ __launch_bounds__(threads) void multistage(Params params) {
  static_assert(stages >= 3 && slices % 2 == 0);
  extern __shared__ Stage ring[];
  int down = blockIdx.x, across = blockIdx.y;
  if (shifts) {
    down = blockIdx.x >> params.shift;
    across = (blockIdx.y << params.shift) + (blockIdx.x & ((1 << params.shift) - 1));
    if (down >= params.tilesM || across >= params.tilesN)
      return;
  }
  int top = down * tileM, left = across * tileN, batch = batched ? blockIdx.z : 0;
  const Element *a = params.a + batch * params.batchA, *b = params.b + batch * params.batchB;
  Reader<TileA, int64_t> readerA(a, params.lda, top, params.m, params.k);
  Reader<TileB, int64_t> readerB(b, params.ldb, left, params.n, params.k);

#pragma unroll
  for (int stage = 0; stage < stages - 1; ++stage) {
    copyPart<1>(ring[stage].a, readerA, 0);
    copyPart<1>(ring[stage].b, readerB, 0);
    commitCopies();
  }
  awaitCopies<stages - 2>();
  __syncthreads();

  Sums sums = {};
  Fragments fragments[2];
  fragments[0].load(ring[0], 0);
  int reading = 0, writing = stages - 1;
#pragma unroll 1
  for (int steps = (params.k + tileK - 1) / tileK; steps > 0; --steps) {
#pragma unroll
    for (int slice = 0; slice < slices; ++slice) {
      fragments[(slice + 1) % 2].load(ring[reading], (slice + 1) % slices);
      fragments[slice % 2].addTo(sums);
      if (slice < slices - 1) {
        copyPart<slices - 1>(ring[writing].a, readerA, slice);
        copyPart<slices - 1>(ring[writing].b, readerB, slice);
      }
      // The last slice already loads from the next stage.
      if (slice == slices - 2) {
        commitCopies();
        awaitCopies<stages - 2>();
        __syncthreads();
        writing = reading;
        reading = reading == stages - 1 ? 0 : reading + 1;
      }
    }
  }
  awaitCopies<0>();
  __syncthreads();

  int64_t plane = batch * params.batchC;
  Epilogue<int64_t> epilogue{params.c + plane,   params.source + plane,
                             params.bias,        params.rowScale,
                             params.columnScale, params.ldc,
                             params.m,           params.n,
                             params.alpha,       params.beta};
  epilogue.store<stages * sizeof(Stage)>(sums, top, left, ring);
}
