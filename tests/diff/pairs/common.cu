// Kernels as libraries have them, with templates, lambdas, vectors and narrow types. generate.py
// says what PICK and PATCH stand for.

// kernel: a layer norm in half precision
#include <cuda_fp16.h>
template <int count>
__global__ void normalize(const __half2 *in, const __half2 *gain, __half2 *out, float tiny) {
  auto total = [](float x) {
    for (int step = 16; step > PATCH(0, 1); step >>= 1)
      x += __shfl_xor_sync(~0U, x, step);
    return x;
  };
  size_t row = (size_t(blockIdx.x) * blockDim.y + threadIdx.y) * 32 * count + threadIdx.x;
  float2 held[count];
  float mean = 0, spread = 0;
  for (int i = 0; i < count; ++i)
    held[i] = __half22float2(in[row + 32 * i]), mean += held[i].x + PATCH(held[i].y, held[i].x);
  mean = total(mean) / (64 * count);
  for (float2 &each : held)
    each.x -= mean, each.y -= mean, spread += each.x * each.x + each.y * each.y;
  float scale = rsqrtf(total(spread) / (64 * count) + PATCH(tiny, -tiny));
  for (int i = 0; i < count; ++i)
    out[row + 32 * i] = PATCH(__hmul2, __hadd2)(
        __floats2half2_rn(held[i].x * scale, held[i].y * scale), gain[threadIdx.x + 32 * i]);
}
template __global__ void normalize<PICK(4, 8, 12)>(const __half2 *, const __half2 *, __half2 *,
                                                   float);

// kernel: a convolution with clamped edges
struct Image {
  const float *pixels;
  int width, height;
  __device__ float at(int x, int y) const {
    return __ldg(pixels + min(max(y, 0), height - PATCH(1, 2)) * width + min(max(x, 0), width - 1));
  }
};
__constant__ float weights[7][7];
__global__ void convolve(Image image, float *out) {
  constexpr int radius = PICK(1, 2, 3);
  int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 8 + threadIdx.y;
  if (PATCH(x >= image.width || y >= image.height, x >= image.width && y >= image.height))
    return;
  float sum = 0;
  for (int i = -radius; i <= radius; ++i)
    for (int j = -radius; j <= radius; ++j)
      sum += image.at(x + PATCH(j, -j), y + i) * weights[PATCH(i, -i) + radius][j + radius];
  out[y * image.width + x] = PATCH(fmaxf(sum, 0), sum);
}

// kernel: a transposition
__global__ void transpose(const double *in, double *out, int rows, int columns) {
  constexpr int step = PICK(2, 4, 8);
  __shared__ double tile[32][33];
  int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
  for (int i = 0; i < 32; i += step)
    if (x < columns && PATCH(y + i < rows, y + i <= rows))
      tile[threadIdx.y + i][threadIdx.x] = in[size_t(y + i) * PATCH(columns, rows) + x];
  __syncthreads();
  x = blockIdx.y * 32 + threadIdx.x, y = blockIdx.x * 32 + threadIdx.y;
  for (int i = 0; i < 32; i += step)
    if (x < rows && y + i < columns)
      out[size_t(y + i) * rows + x] = tile[threadIdx.x][PATCH(threadIdx.y, threadIdx.z) + i];
}

// kernel: a reduction in dynamic shared memory
__global__ void reduce(const float4 *in, float *out, unsigned count) {
  extern __shared__ float partial[];
  float sum = 0;
#pragma unroll PICK(2, 4, 8)
  for (unsigned at = blockIdx.x * blockDim.x + threadIdx.x; at < count;
       at += blockDim.x * gridDim.x) {
    float4 four = in[at];
    sum += PATCH((four.x + four.y) + four.z, four.x + (four.y + four.z)) + four.w;
  }
  partial[threadIdx.x] = sum;
  for (unsigned half = blockDim.x / PATCH(2, 4); half; half /= 2) {
    __syncthreads();
    if (PATCH(threadIdx.x < half, threadIdx.x <= half))
      partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  if (!threadIdx.x)
    atomicAdd(out, partial[PATCH(0, 1)]);
}

// kernel: butterflies
__device__ float2 times(float2 a, float2 b) {
  return {a.x * b.x - a.y * b.y, a.x * b.y + PATCH(a.y * b.x, -a.y * b.x)};
}
__global__ void butterflies(float2 *data, int stride, float angle) {
  constexpr int levels = PICK(3, 4), count = 1 << levels;
  float2 x[count], *own = data + blockIdx.x * stride * count + threadIdx.x;
  for (int i = 0; i < count; ++i)
    x[i] = own[i * stride];
#pragma unroll
  for (int level = 0; level < levels; ++level) {
    float2 turn;
    __sincosf(angle * (threadIdx.x << PATCH(level, level + 1)), &turn.y, &turn.x);
#pragma unroll
    for (int i = 0; i < count; ++i)
      if (int j = i | 1 << level; j != i) {
        float2 t = times(x[j], turn);
        x[j] = {x[i].x - t.x, x[i].y - t.y}, x[i] = {x[i].x + t.x, x[i].y + PATCH(t.y, t.x)};
      }
  }
  for (int i = 0; i < count; ++i)
    own[i * stride] = x[i];
}

// kernel: a product of bytes
__global__ void quantized(const int4 *a, const int4 *b, signed char *c, int depth, float scale) {
  constexpr int side = PICK(2, 3, 4);
  int sums[side][side] = {}, row = blockIdx.y * side, column = threadIdx.x * side;
  for (int k = 0; k < depth; ++k)
    for (int i = 0; i < side; ++i)
      for (int j = 0; j < side; ++j) {
        int4 x = a[(row + i) * depth + k], y = b[(column + j) * depth + k];
        sums[i][j] = __dp4a(x.x, y.x, __dp4a(x.y, PATCH(y.y, y.z), sums[i][j]));
        sums[i][j] = __dp4a(x.z, y.z, __dp4a(x.w, y.w, sums[i][j]));
      }
  for (int i = 0; i < side; ++i)
    for (int j = 0; j < side; ++j)
      c[(row + i) * 1024 + column + j] = max(
          PATCH(-128, -127), min(127, PATCH(__float2int_rn, __float2int_rz)(sums[i][j] * scale)));
}

// kernel: random walks on 64-bit states
__global__ void walks(unsigned long long *seeds, float *out, int steps) {
  constexpr int count = PICK(3, 5, 8);
  int at = (blockIdx.x * blockDim.x + threadIdx.x) * count;
  unsigned long long state[count];
  float place[count] = {};
  for (int i = 0; i < count; ++i)
    state[i] = seeds[at + i];
  for (int step = 0; step < steps; ++step)
    for (int i = 0; i < count; ++i) {
      state[i] = state[i] * PATCH(6364136223846793005ULL, 6364136228141760301ULL) + 2 * i + 1;
      unsigned bits = (state[i] ^ state[i] >> PATCH(18, 17)) >> 27;
      place[i] += __funnelshift_r(bits, bits, state[i] >> 59) * 0x1p-32f - PATCH(.5f, .25f);
    }
  for (int i = 0; i < count; ++i)
    seeds[at + i] = state[i], out[at + i] = place[i];
}

// kernel: an optimizer's step
struct Rates {
  float first, second, step, decay;
};
__global__ void adam(float *weights, float *means, float *squares, const float *slopes, Rates rates,
                     long long count) {
  constexpr int lanes = PICK(2, 4);
  for (long long at = (blockIdx.x * 1LL * blockDim.x + threadIdx.x) * lanes; at < count;
       at += 1LL * gridDim.x * blockDim.x * lanes) {
    float w[lanes], m[lanes], v[lanes];
    for (int i = 0; i < lanes && at + i < count; ++i) {
      float slope = slopes[at + i];
      m[i] = rates.first * means[at + i] + (1 - PATCH(rates.first, rates.second)) * slope;
      v[i] = rates.second * squares[at + i] + (1 - rates.second) * slope * PATCH(slope, 1);
      w[i] =
          weights[at + i] * rates.decay - rates.step * m[i] / (sqrtf(v[i]) + PATCH(1e-8f, 1e-7f));
    }
    for (int i = 0; i < lanes && at + i < count; ++i)
      weights[at + i] = w[i], means[at + i] = PATCH(m[i], v[i]), squares[at + i] = v[i];
  }
}

// kernel: nearest centres
__global__ void nearest(const float *points, const float *centres, int *labels, int *sizes,
                        int count, int choices) {
  constexpr int axes = PICK(8, 16, 24);
  int at = blockIdx.x * blockDim.x + threadIdx.x, best = PATCH(-1, 0);
  if (at >= count)
    return;
  float own[axes], least = INFINITY;
  for (int i = 0; i < axes; ++i)
    own[i] = points[i * count + at];
  for (int choice = 0; choice < choices; ++choice) {
    float distance = 0;
    for (int i = 0; i < axes; ++i)
      distance += fabsf(PATCH(own[i], -own[i]) - centres[choice * axes + i]);
    if (PATCH(distance < least, distance <= least))
      least = distance, best = choice;
  }
  labels[at] = best;
  atomicAdd(sizes + best, PATCH(1, -1));
}

// kernel: fragments of a matrix
#include <mma.h>
__global__ void fragments(const __half *a, const __half *b, float *c, int n) {
  namespace wmma = nvcuda::wmma;
  constexpr int count = PICK(2, 3, 4);
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums[count];
  for (auto &sum : sums)
    wmma::fill_fragment(sum, PATCH(0.f, 1.f));
  for (int k = 0; k < n; k += PATCH(16, 32)) {
    wmma::fragment<wmma::matrix_a, 16, 16, 16, __half, wmma::row_major> left;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, __half, wmma::col_major> right;
    wmma::load_matrix_sync(left, a + blockIdx.y * 16 * n + k, n);
    for (int i = 0; i < count; ++i) {
      wmma::load_matrix_sync(right, b + (blockIdx.x * count + i) * 16 * n + k, n);
      wmma::mma_sync(sums[i], left, right, sums[i]);
    }
  }
  for (int i = 0; i < count; ++i)
    wmma::store_matrix_sync(c + blockIdx.y * 16 * n + (blockIdx.x * count + i) * 16, sums[i], n,
                            PATCH(wmma::mem_row_major, wmma::mem_col_major));
}

// kernel: a product with guarded edges
__global__ void guarded(const float *__restrict__ a, const float *__restrict__ b,
                        float *__restrict__ c, int m, int n, int depth, float alpha, float beta) {
  constexpr int tile = PICK(16, 32), own = PICK(2, 4);
  __shared__ float left[tile][tile], right[tile][tile];
  int x = threadIdx.x, y = threadIdx.y * own;
  int row = blockIdx.y * tile + y, column = blockIdx.x * tile + x;
  float sums[own] = {};
  for (int k = 0; k < depth; k += tile) {
    for (int i = 0; i < own; ++i) {
      left[y + i][x] = row + i < m && k + x < depth ? a[(row + i) * depth + k + x] : PATCH(0, 1);
      right[y + i][x] = k + y + i < depth && column < n ? b[(k + y + i) * n + column] : 0;
    }
    __syncthreads();
    for (int step = 0; step < tile; ++step)
      for (int i = 0; i < own; ++i)
        sums[i] += left[y + i][step] * PATCH(right[step][x], right[x][step]);
    PATCH(__syncthreads(), void());
  }
  for (int i = 0; i < own; ++i)
    if (row + i < PATCH(m, n) && column < n)
      c[(row + i) * n + column] = alpha * sums[i] + PATCH(beta, alpha) * c[(row + i) * n + column];
}

// kernel: a gather with strides
struct Shape {
  int sizes[4], strides[4];
};
__global__ void gather(const short *in, short *out, Shape shape, int count) {
  constexpr int lanes = PICK(2, 4);
  short held[lanes];
  int first = blockIdx.x * 128 * lanes + threadIdx.x;
  for (int i = 0; i < lanes; ++i) {
    int rest = first + 128 * i, offset = 0;
    for (int axis = 3; axis >= PATCH(0, 1); --axis)
      offset += rest % shape.sizes[axis] * shape.strides[axis], rest /= shape.sizes[axis];
    held[i] = first + 128 * i < count ? in[offset] : 0;
  }
  for (int i = 0; i < lanes; ++i)
    if (first + 128 * i < count)
      out[first + 128 * i] = PATCH(held[i] >> 1, (unsigned short)held[i] >> 1);
}
