// A product whose tiles pass through registers into one or two buffers of shared memory.

#include "Epilogue.h"

/// A thread's part of a tile, on its way.
template <typename Tile>
struct Held {
  uint4 chunks[Tile::copies];

  __device__ void fetch(Reader<Tile, int> &reader) {
#pragma unroll
    for (int i = 0; i < Tile::copies; ++i)
      chunks[i] = reader.valid(i) ? *reader.address(i) : uint4{};
    reader.advance();
  }

  __device__ void put(Tile &tile) const {
#pragma unroll
    for (int i = 0; i < Tile::copies; ++i)
      tile.own(i) = chunks[i];
  }
};

__device__ inline void multiplyStage(Stage &stage, Sums &sums) {
#pragma unroll
  for (int slice = 0; slice < slices; ++slice) {
    Fragments fragments;
    fragments.load(stage, slice);
    fragments.addTo(sums);
  }
}

extern "C" __global__ __launch_bounds__(threads) void buffered(const Element *__restrict__ a,
                                                               const Element *__restrict__ b,
                                                               Result *c, int m, int n, int k,
                                                               int lda, int ldb, int ldc,
                                                               float alpha, float beta) {
  __shared__ Stage buffers[stages];
  int top = blockIdx.x * tileM, left = blockIdx.y * tileN;
  Reader<TileA, int> readerA(a, lda, top, m, k);
  Reader<TileB, int> readerB(b, ldb, left, n, k);
  Held<TileA> heldA;
  Held<TileB> heldB;
  Sums sums = {};

  auto fetch = [&] {
    heldA.fetch(readerA);
    heldB.fetch(readerB);
  };
  auto publish = [&](Stage &stage) {
    heldA.put(stage.a);
    heldB.put(stage.b);
    __syncthreads();
  };
  if constexpr (stages == 1) {
    for (int start = 0; start < k; start += tileK) {
      fetch();
      publish(buffers[0]);
      multiplyStage(buffers[0], sums);
      __syncthreads();
    }
  } else {
    fetch();
    publish(buffers[0]);
    int current = 0;
#pragma unroll 1
    for (int steps = (k + tileK - 1) / tileK; steps > 0; --steps) {
      fetch();
      multiplyStage(buffers[current], sums);
      current ^= 1;
      publish(buffers[current]);
    }
  }

  Epilogue<int> epilogue{c, c, nullptr, nullptr, nullptr, ldc, m, n, alpha, beta};
  epilogue.store<sizeof buffers>(sums, top, left, buffers);
}
