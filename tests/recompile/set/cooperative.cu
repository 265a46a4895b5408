// Kernels whose threads work together. Their launches are in ours.py.

#include <cstdint>
#include <cuda_fp16.h>
#include <cuda_pipeline_primitives.h>
#include <mma.h>

#define KERNEL extern "C" __global__ void

static __device__ unsigned threadIndex() { return blockIdx.x * blockDim.x + threadIdx.x; }

KERNEL transpose(float *out, const float *in, int size) {
  __shared__ float tile[32][33];
  int x = blockIdx.x * 32, y = blockIdx.y * 32;
  for (int row = threadIdx.y; row < 32; row += 8)
    tile[row][threadIdx.x] = in[(y + row) * size + x + threadIdx.x];
  __syncthreads();
  for (int row = threadIdx.y; row < 32; row += 8)
    out[(x + row) * size + y + threadIdx.x] = tile[threadIdx.x][row];
}

// Static and dynamic shared memory in one kernel.
KERNEL bitonicSort(int *out, const int *in) {
  __shared__ int first;
  extern __shared__ int keys[];
  unsigned t = threadIdx.x;
  keys[t] = in[threadIndex()];
  if (t == 0)
    first = keys[0];
  for (unsigned size = 2; size <= blockDim.x; size *= 2)
    for (unsigned step = size / 2; step > 0; step /= 2) {
      __syncthreads();
      if (unsigned other = t ^ step; other > t && (keys[t] > keys[other]) == !(t & size)) {
        int own = keys[t];
        keys[t] = keys[other];
        keys[other] = own;
      }
    }
  int negative = __syncthreads_count(in[threadIndex()] < 0);
  out[threadIndex()] = (keys[t] ^ first) + negative;
}

KERNEL histogram(unsigned *bins, const uchar4 *in, unsigned count) {
  __shared__ unsigned partial[256];
  partial[threadIdx.x] = 0;
  __syncthreads();
  for (unsigned i = threadIndex(); i < count; i += gridDim.x * blockDim.x)
    for (uint8_t value : {in[i].x, in[i].y, in[i].z, in[i].w})
      atomicAdd(&partial[value], 1);
  __syncthreads();
  atomicAdd(&bins[threadIdx.x], partial[threadIdx.x]);
}

// Each operation commutes, and the floats are small integers, so the order doesn't show.
KERNEL scatterAtomics(int *maxima, unsigned long long *masks, float *sums, __half2 *counts,
                      unsigned *products, const unsigned *in, unsigned slots) {
  unsigned value = in[threadIndex()], slot = value % slots;
  atomicMax(&maxima[slot], value >> 3);
  atomicXor(&masks[slot], 1ull << (value >> 26));
  atomicAdd(&sums[slot], value >> 28);
  atomicAdd(&counts[slot], __floats2half2_rn(1, value >> 31));
  for (unsigned seen = 1, before = 0; seen != before;) {
    before = seen;
    seen = atomicCAS(&products[slot], before, before * (value | 1));
  }
}

// The block that ends last adds up what the others have published.
KERNEL lastBlockSum(float *total, volatile float *partial, unsigned *arrived, const float *in,
                    unsigned count) {
  __shared__ float warpSums[8];
  float sum = 0;
  for (unsigned i = threadIndex(); i < count; i += gridDim.x * blockDim.x)
    sum += in[i];
  for (int step = 16; step > 0; step /= 2)
    sum += __shfl_down_sync(~0u, sum, step);
  if (threadIdx.x % 32 == 0)
    warpSums[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x != 0)
    return;
  for (int warp = 1; warp < 8; ++warp)
    sum += warpSums[warp];
  partial[blockIdx.x] = sum;
  __threadfence();
  if (atomicInc(arrived, gridDim.x - 1) != gridDim.x - 1)
    return;
  __threadfence();
  sum = 0;
  for (unsigned block = 0; block < gridDim.x; ++block)
    sum += partial[block];
  *total = sum;
}

#if __CUDA_ARCH__ >= 800
KERNEL warpCollectives(uint4 *out, const unsigned *in) {
  unsigned value = in[threadIndex()], lane = threadIdx.x % 32, scan = value;
  for (int step = 1; step < 32; step *= 2)
    if (unsigned below = __shfl_up_sync(~0u, scan, step); lane >= step)
      scan += below;
  unsigned odd = __ballot_sync(~0u, value & 1), ofPart;
  if (value & 1)
    ofPart = __reduce_max_sync(odd, value) ^ __shfl_sync(odd, value, __ffs(odd) - 1);
  else
    ofPart = __reduce_add_sync(~odd, value) + __any_sync(~odd, value % 32 == 0);
  out[threadIndex()] = {scan, ofPart, __match_any_sync(~0u, value >> 29),
                        __shfl_xor_sync(~0u, value, 5, 8) + __all_sync(~0u, value > 1 << 26)};
}
#endif

KERNEL softmax(float *out, const float *in, int columns) {
  size_t start = size_t(threadIndex() / 32) * columns;
  float largest = -INFINITY, sum = 0;
  for (int k = threadIdx.x % 32; k < columns; k += 32)
    largest = fmaxf(largest, in[start + k]);
  for (int step = 16; step > 0; step /= 2)
    largest = fmaxf(largest, __shfl_xor_sync(~0u, largest, step));
  for (int k = threadIdx.x % 32; k < columns; k += 32)
    sum = __fadd_rn(sum, __expf(in[start + k] - largest));
  for (int step = 16; step > 0; step /= 2)
    sum += __shfl_xor_sync(~0u, sum, step);
  for (int k = threadIdx.x % 32; k < columns; k += 32)
    out[start + k] = __expf(in[start + k] - largest) / sum;
}

// Tiles of 64 x 64, with the next step's operands copied while this one's are multiplied.
KERNEL pipelinedProduct(float *c, const float *a, const float *b, int size) {
  __shared__ __align__(16) float left[2][64][16], right[2][16][64];
  int t = threadIdx.x, row = blockIdx.y * 64, column = blockIdx.x * 64;
  auto fetch = [&](int k) {
    __pipeline_memcpy_async(&left[k / 16 % 2][t / 4][t % 4 * 4],
                            &a[(row + t / 4) * size + k + t % 4 * 4], 16);
    __pipeline_memcpy_async(&right[k / 16 % 2][t / 16][t % 16 * 4],
                            &b[(k + t / 16) * size + column + t % 16 * 4], 16);
  };
  float sums[4][4] = {};
  fetch(0);
  __pipeline_commit();
  for (int k = 0; k < size; k += 16) {
    if (k + 16 < size)
      fetch(k + 16);
    __pipeline_commit();
    __pipeline_wait_prior(1);
    __syncthreads();
#pragma unroll
    for (int inner = 0; inner < 16; ++inner)
      for (int i = 0; i < 4; ++i)
        for (int j = 0; j < 4; ++j)
          sums[i][j] = fmaf(left[k / 16 % 2][t / 16 * 4 + i][inner],
                            right[k / 16 % 2][inner][t % 16 * 4 + j], sums[i][j]);
    __syncthreads();
  }
  for (int i = 0; i < 4; ++i)
    for (int j = 0; j < 4; ++j)
      c[(row + t / 16 * 4 + i) * size + column + t % 16 * 4 + j] = sums[i][j];
}

// Each warp computes 32 x 32 of a times the transpose of b.
template <typename Factor, typename Sum>
static __device__ void warpProduct(Sum *c, const Factor *a, const Factor *b, int size) {
  using namespace nvcuda::wmma;
  int row = blockIdx.y * 64 + threadIdx.x / 64 * 32, column = blockIdx.x * 64 + (threadIdx.x & 32);
  fragment<accumulator, 16, 16, 16, Sum> sums[4];
  for (auto &sum : sums)
    fill_fragment(sum, 0);
  for (int k = 0; k < size; k += 16) {
    fragment<matrix_a, 16, 16, 16, Factor, row_major> left[2];
    fragment<matrix_b, 16, 16, 16, Factor, col_major> right[2];
    for (int i = 0; i < 2; ++i) {
      load_matrix_sync(left[i], a + (row + 16 * i) * size + k, size);
      load_matrix_sync(right[i], b + (column + 16 * i) * size + k, size);
    }
    for (int i = 0; i < 4; ++i)
      mma_sync(sums[i], left[i / 2], right[i % 2], sums[i]);
  }
  for (int i = 0; i < 4; ++i)
    store_matrix_sync(c + (row + i / 2 * 16) * size + column + i % 2 * 16, sums[i], size,
                      mem_row_major);
}

KERNEL halfProduct(float *c, const __half *a, const __half *b, int size) {
  warpProduct(c, a, b, size);
}

KERNEL byteProduct(int *c, const int8_t *a, const int8_t *b, int size) {
  warpProduct(c, a, b, size);
}
