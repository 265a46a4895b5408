// The way of A and B from global memory through shared memory into a warp's fragments.

#pragma once

#include "Instructions.h"

/// The elements in a chunk of 16 bytes, and the warp's products along K in one step.
constexpr int chunkSize = 16 / sizeof(Element), slices = tileK / (2 * chunkSize);

/// One step's tile of an operand. Its lines are contiguous in memory, along K or across it.
template <int extent, bool linesAlongK>
struct Tile {
  static constexpr bool alongK = linesAlongK;
  static constexpr int lines = alongK ? extent : tileK;
  static constexpr int chunks = (alongK ? tileK : extent) / chunkSize;
  static constexpr int linesAtOnce = threads / chunks, copies = lines / linesAtOnce;
  static_assert(chunks >= 4 && lines % linesAtOnce == 0 && (alongK || sizeof(Element) == 2));

  uint4 data[lines][chunks + !swizzled];

  __device__ uint4 &at(int line, int chunk) {
    return data[line][swizzled ? chunk ^ (chunks == 4 ? line >> 1 & 3 : line & 7) : chunk];
  }

  /// Where this thread's i-th copy goes.
  __device__ uint4 &own(int i) {
    return at(threadIdx.x / chunks + i * linesAtOnce, threadIdx.x % chunks);
  }

  /// A lane names one line of the 8 x 8 matrix that begins at this row or column and chunk of K.
  __device__ void load(unsigned (&fragment)[4], int edge, int depth) {
    int line = threadIdx.x % 8;
    loadMatrices<!alongK>(fragment,
                          alongK ? &at(edge + line, depth) : &at(depth * 8 + line, edge / 8));
  }
};

using TileA = Tile<tileM, aRows>;
using TileB = Tile<tileN, !bRows>;

struct Stage {
  TileA a;
  TileB b;
};

/// Walks an operand along K, with a bit for each of the thread's chunks that lies inside it.
template <typename Tile, typename Stride>
class Reader {
public:
  __device__ Reader(const Element *matrix, Stride leading, int origin, int size, int depth)
      : leading(leading), rest(depth) {
    int line = threadIdx.x / Tile::chunks, offset = threadIdx.x % Tile::chunks * chunkSize;
    edge = size - origin - (Tile::alongK ? line : offset);
    ownDepth = Tile::alongK ? offset : line;
    pointer = Tile::alongK ? matrix + (origin + line) * leading + offset
                           : matrix + line * leading + origin + offset;
    step = residueFirst && depth % tileK ? depth % tileK : tileK;
    mask = maskFor(residueFirst ? step : depth);
  }

  __device__ const uint4 *address(int i) const {
    return reinterpret_cast<const uint4 *>(pointer + i * Tile::linesAtOnce * leading);
  }

  __device__ bool valid(int i) const { return mask >> i & 1; }

  /// Beyond the last step nothing is valid.
  __device__ void advance() {
    pointer += Tile::alongK ? step : step * leading;
    rest -= step;
    step = tileK;
    mask = !residueFirst ? maskFor(rest) : rest > 0 ? maskFor(tileK) : 0;
  }

private:
  __device__ unsigned maskFor(int depth) const {
    unsigned bits = 0;
#pragma unroll
    for (int i = 0; i < Tile::copies; ++i) {
      int line = i * Tile::linesAtOnce;
      bool inside =
          Tile::alongK ? line < edge && ownDepth < depth : 0 < edge && ownDepth + line < depth;
      bits |= unsigned(inside) << i;
    }
    return bits;
  }

  const Element *pointer;
  Stride leading;
  int rest, step, edge, ownDepth;
  unsigned mask;
};

using Sums = Sum[warpM / 16][warpN / 8][4];

__device__ inline int warpRow() { return threadIdx.x / 32 % warpsM * warpM; }
__device__ inline int warpColumn() { return threadIdx.x / 32 / warpsM * warpN; }

/// A warp's operands for one slice of a step.
struct Fragments {
  unsigned a[warpM / 16][4], b[warpN / 16][4];

  __device__ void load(Stage &stage, int slice) {
    int low = threadIdx.x / 8 % 2, high = threadIdx.x / 16 % 2;
#pragma unroll
    for (int m = 0; m < warpM / 16; ++m)
      stage.a.load(a[m], warpRow() + 16 * m + 8 * low, 2 * slice + high);
#pragma unroll
    for (int n = 0; n < warpN / 16; ++n)
      stage.b.load(b[n], warpColumn() + 16 * n + 8 * high, 2 * slice + low);
  }

  __device__ void addTo(Sums &sums) const {
#pragma unroll
    for (int m = 0; m < warpM / 16; ++m) {
#pragma unroll
      for (int i = 0; i < warpN / 8; ++i) {
        // Back and forth, so that each product shares an operand with the one before it.
        int n = m % 2 ? warpN / 8 - 1 - i : i;
        multiply(sums[m][n], a[m], &b[n / 2][n % 2 * 2]);
      }
    }
  }
};
