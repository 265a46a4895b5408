// Products A B^T in styles that the other kernels lack. $KERNEL names the one to build.

#include <cstdint>
#include <cuda_fp16.h>
#include <initializer_list>

constexpr int threads = 128, side = 64, step = 32, vector = 8;

struct Problem {
  const half *a, *b;
  half *c;
  /// The output's rows are `pitch` vectors apart.
  int m, n, k, pitch;
};

struct alignas(16) Stage {
  half a[side][step + vector], b[side][step + vector];
};

/// A warp's sums for 16 rows and all columns.
struct Sums {
  float at[side / 8][4] = {};

  __device__ void add(const Stage &stage, int firstRow, int key) {
    int group = threadIdx.x % 32 / 4;
    key += threadIdx.x % 4 * 2;
    auto pair = [](const half &first) { return reinterpret_cast<const uint32_t &>(first); };
#pragma unroll
    for (int j = 0; j < side / 8; ++j)
      asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
          "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
          : "+f"(at[j][0]), "+f"(at[j][1]), "+f"(at[j][2]), "+f"(at[j][3])
          : "r"(pair(stage.a[firstRow + group][key])),
            "r"(pair(stage.a[firstRow + group + 8][key])),
            "r"(pair(stage.a[firstRow + group][key + 8])),
            "r"(pair(stage.a[firstRow + group + 8][key + 8])),
            "r"(pair(stage.b[8 * j + group][key])), "r"(pair(stage.b[8 * j + group][key + 8])));
  }

  __device__ void add(const Stage &stage) {
    add(stage, threadIdx.x / 32 * 16, 0);
    add(stage, threadIdx.x / 32 * 16, 16);
  }

  /// Whole vectors go out as such, and the rest of a row by elements.
  __device__ void store(const Problem &p) const {
    __shared__ alignas(16) half tile[side][side + vector];
#pragma unroll
    for (int i = 0; i < side / 2; ++i)
      tile[threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4 + i % 4 / 2 * 8]
          [i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2] = at[i / 4][i % 4];
    __syncthreads();
    for (int i = threadIdx.x; i < side * side / vector; i += threads) {
      int row = blockIdx.y * side + i / vector, column = blockIdx.x * side + i % vector * vector;
      const half *from = &tile[i / vector][i % vector * vector];
      half *to = p.c + int64_t{row} * p.pitch * vector + column;
      if (row >= p.m)
        continue;
      if (column + vector <= p.n)
        *reinterpret_cast<uint4 *>(to) = *reinterpret_cast<const uint4 *>(from);
      else
        for (int j = 0; j < vector; ++j)
          if (column + j < p.n)
            to[j] = from[j];
    }
  }
};

/// A thread's share of a step's factors.
struct Fetched {
  uint4 a[2], b[2];

  __device__ Fetched(const Problem &p, int number) {
    auto read = [&](const half *matrix, int row, int rows) {
      const half *line = matrix + int64_t{row} * p.k + number * step;
      return row < rows ? reinterpret_cast<const uint4 *>(line)[threadIdx.x % 4] : uint4{};
    };
    for (int i = 0; i < 2; ++i) {
      a[i] = read(p.a, blockIdx.y * side + threadIdx.x / 4 + 32 * i, p.m);
      b[i] = read(p.b, blockIdx.x * side + threadIdx.x / 4 + 32 * i, p.n);
    }
  }

  __device__ void put(Stage &stage) const {
    for (int i = 0; i < 2; ++i) {
      reinterpret_cast<uint4 *>(stage.a[threadIdx.x / 4 + 32 * i])[threadIdx.x % 4] = a[i];
      reinterpret_cast<uint4 *>(stage.b[threadIdx.x / 4 + 32 * i])[threadIdx.x % 4] = b[i];
    }
  }
};

/// Fetches the next step into registers, if there is one.
__device__ void prefetching(const Problem &p) {
  __shared__ Stage stages[2];
  Sums sums;
  Fetched next(p, 0);
  next.put(stages[0]);
  __syncthreads();
  for (int number = 0, own = 0; number * step < p.k; ++number, own ^= 1) {
    bool goesOn = (number + 1) * step < p.k;
    if (goesOn)
      next = Fetched(p, number + 1);
    sums.add(stages[own]);
    if (goesOn)
      next.put(stages[own ^ 1]);
    __syncthreads();
  }
  sums.store(p);
}

/// The last two steps follow the loop, and find their stages from the number of steps.
__device__ void draining(const Problem &p) {
  __shared__ Stage stages[3];
  Sums sums;
  int steps = p.k / step;
  for (int number : {0, 1})
    Fetched(p, number).put(stages[number]);
  __syncthreads();
  for (int number = 2; number < steps; ++number) {
    Fetched(p, number).put(stages[number % 3]);
    sums.add(stages[(number + 1) % 3]);
    __syncthreads();
  }
  for (int back : {2, 1})
    sums.add(stages[(steps - back) % 3]);
  sums.store(p);
}

/// Each half of a step goes to sums of its own.
__device__ void slicing(const Problem &p) {
  __shared__ Stage stage;
  Sums first, second;
  for (int number = 0; number * step < p.k; ++number) {
    Fetched(p, number).put(stage);
    __syncthreads();
    first.add(stage, threadIdx.x / 32 * 16, 0);
    second.add(stage, threadIdx.x / 32 * 16, 16);
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < side / 2; ++i)
    first.at[i / 4][i % 4] += second.at[i / 4][i % 4];
  first.store(p);
}

extern "C" __global__ __launch_bounds__(threads) void product(Problem p) { KERNEL(p); }
