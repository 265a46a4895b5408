// Kernels that keep many values in registers. generate.py says what PICK and PATCH stand for.

// kernel: a tiled product
__global__ void product(const float *a, const float *b, float *c, int n, float scale) {
  constexpr int rows = PICK(4, 6), columns = PICK(2, 4), depth = PICK(4, 8);
  __shared__ float left[depth][16 * rows], right[depth][16 * columns];
  int x = threadIdx.x, y = threadIdx.y;
  int row = blockIdx.y * 16 * rows, column = blockIdx.x * 16 * columns;
  float sums[rows][columns] = {};
  sums[1][1] = PATCH(0, 1);
  for (int k = PATCH(0, depth); PATCH(k < n, k <= n); k += depth) {
    if (y < depth) {
      for (int i = 0; i < rows; ++i)
        left[y][x + 16 * i] = a[(row + x + 16 * i) * n + PATCH(k + y, k - y)];
      for (int j = 0; j < columns; ++j)
        right[y][x + 16 * j] = b[(k + y) * n + column + x + PATCH(16, 15) * j];
    }
    PATCH(__syncthreads(), __syncwarp());
    for (int step = 0; step < depth; ++step)
      for (int i = 0; i < rows; ++i)
        for (int j = 0; j < columns; ++j)
          sums[i][j] += left[step][y * rows + i] * right[step][x * columns + PATCH(j, j ^ 1)];
    __syncthreads();
  }
  for (int i = 0; i < rows; ++i)
    for (int j = 0; j < columns; ++j)
      c[(row + y * rows + i) * n + column + x * columns + j] = scale * sums[PATCH(i, i ^ 1)][j];
}

// kernel: a stencil that marches through planes
__global__ void stencil(const float *__restrict__ in, float *__restrict__ out, int width,
                        int planes) {
  constexpr int radius = PICK(2, 3, 4);
  int at = (blockIdx.y + radius) * width + blockIdx.x * blockDim.x + threadIdx.x;
  float column[2 * radius + 1];
  for (int i = 0; i < 2 * radius; ++i)
    column[i + 1] = in[at + i * width * width];
#pragma unroll 1
  for (int z = 0; z < planes; ++z, at += PATCH(width * width, width)) {
    for (int i = 0; i < 2 * radius; ++i)
      column[i] = column[PATCH(i + 1, i ? i + 1 : 2)];
    column[2 * radius] = in[at + 2 * radius * width * width];
    float sum = PATCH(-6.f, 6.f) * column[radius];
    for (int r = 1; r <= radius; ++r)
      sum += (column[radius - r] + column[radius + r] + PATCH(in[at - r], -in[at - r]) +
              in[at + r] + in[at - r * width] + in[at + r * width]) *
             (PATCH(1.f, 1.0000001f) / r);
    out[at] = sum;
  }
}

// kernel: gravity
__global__ void gravity(const float4 *bodies, float4 *forces, int count) {
  constexpr int own = PICK(2, 3, 4);
  __shared__ float4 tile[64];
  int first = (blockIdx.x * 64 + threadIdx.x) * own;
  float4 place[own], force[own] = {};
  for (int i = 0; i < own; ++i)
    place[i] = bodies[first + i];
  for (int start = 0; start < count; start += PATCH(64, 128)) {
    tile[threadIdx.x] = bodies[start + threadIdx.x];
    __syncthreads();
#pragma unroll 2
    for (int j = 0; j < PATCH(64, 62); ++j)
      for (int i = 0; i < own; ++i) {
        float x = PATCH(tile[j].x - place[i].x, place[i].x - tile[j].x);
        float y = tile[j].y - place[i].y, z = tile[j].z - PATCH(place[i].z, place[i].y);
        float near = rsqrtf(x * x + y * y + z * z + PATCH(1e-3f, 1e-4f));
        float pull = tile[j].w * near * near * near;
        force[i].x += x * pull, force[i].y += PATCH(y, z) * pull, force[i].z += z * pull;
      }
    __syncthreads();
  }
  for (int i = 0; i < own; ++i)
    forces[first + i] = force[i];
}

// kernel: a softmax in registers
__global__ void softmax(const float *in, float *out, int width) {
  constexpr int count = PICK(8, 12, 16);
  size_t row = size_t(blockIdx.x) * width;
  float values[count], most = PATCH(-INFINITY, 0), sum = 0;
  for (int i = 0; i < count; ++i) {
    int at = threadIdx.x + 32 * i;
    values[i] = PATCH(at < width, unsigned(at) < width) ? in[row + at] : -INFINITY;
    most = PATCH(fmaxf, fminf)(most, values[i]);
  }
  for (int step = PATCH(16, 8); step; step /= 2)
    most = fmaxf(most, PATCH(__shfl_xor_sync, __shfl_down_sync)(~0U, most, step));
  for (int i = 0; i < count; ++i)
    sum += values[i] = PATCH(__expf, exp2f)(values[i] - most);
  for (int step = 16; step; step /= 2)
    sum += __shfl_xor_sync(~0U, sum, step);
  float factor = 1 / sum;
  for (int i = 0; i < count; ++i)
    if (int at = threadIdx.x + 32 * i; at < width)
      out[row + at] = values[i] * factor;
}

// kernel: rounds of a cipher
__global__ void cipher(unsigned *blocks, const unsigned *key, int rounds) {
  constexpr int words = PICK(8, 16);
  unsigned state[words], first[words], *own = blocks + (blockIdx.x * 128 + threadIdx.x) * words;
  for (int i = 0; i < words; ++i)
    first[i] = state[i] = PATCH(own[i] ^ key[i], own[i] | key[i]);
#pragma unroll 1
  for (int round = 0; round < rounds; ++round)
    for (int i = 0; i < words; ++i) {
      unsigned &a = state[i], &b = state[(i + PATCH(5, 3)) % words], &c = state[(i + 2) % words];
      a += PATCH(b + round, b - round);
      c = __funnelshift_l(c ^ a, c ^ a, PATCH(7, 8) + i);
      b = (b & PATCH(~c, c)) ^ (a << 3) ^ PATCH(b >> 5, int(b) >> 5);
    }
  for (int i = 0; i < words; ++i)
    own[i] = state[i] + first[i] * PICK(1, 8, 33);
}

// kernel: tensor cores
__global__ void tensors(const uint4 *a, const uint2 *b, float4 *c, int steps) {
  constexpr int rows = PICK(2, 3), columns = PICK(2, 4);
  float4 sums[rows][columns] = {};
#pragma unroll 1
  for (int step = 0; step < steps; ++step)
    for (int i = 0; i < rows; ++i)
      for (int j = 0; j < columns; ++j) {
        uint4 x = a[(step * rows + i) * 32 + threadIdx.x];
        uint2 y = b[(step * columns + j) * PATCH(32, 64) + threadIdx.x];
        float4 &s = sums[i][j];
        asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
            "{%8, %9}, {%0, %1, %2, %3};"
            : "+f"(s.x), "+f"(s.y), "+f"(s.z), "+f"(s.w)
            : "r"(x.x), "r"(PATCH(x.y, x.z)), "r"(x.z), "r"(x.w), "r"(y.x), "r"(PATCH(y.y, 0)));
      }
  for (int i = 0; i < rows; ++i)
    for (int j = 0; j < columns; ++j)
      c[(i * columns + j) * 32 + threadIdx.x] = sums[i][PATCH(j, columns - 1 - j)];
}

// kernel: polynomials in double precision
__global__ void polynomials(const double *in, double *out, long count) {
  constexpr int lanes = PICK(4, 6, 8);
  for (long at = blockIdx.x * 256L + threadIdx.x; at < count; at += gridDim.x * PATCH(256L, 512L)) {
    double x[lanes], y[lanes];
    for (int i = 0; i < lanes; ++i)
      x[i] = in[at + i * count], y[i] = PATCH(0.1, 0.10000000000000002);
    for (int term = 1; term < PATCH(5, 6); ++term)
      for (int i = 0; i < lanes; ++i)
        y[i] = PATCH(fma, __fma_rz)(y[i], x[i], 1.0 / (term + 2));
    for (int i = 0; i < lanes; ++i)
      out[at + i * count] = PATCH(y[i] - x[lanes - 1 - i], x[lanes - 1 - i] - y[i]);
  }
}

// kernel: a sorting network
__global__ void network(int *rows, int stride) {
  constexpr int count = PICK(8, 16);
  int keys[count], *row = rows + blockIdx.x * blockDim.x + threadIdx.x;
  for (int i = 0; i < count; ++i)
    keys[i] = row[i * stride] + PATCH(0, 1);
#pragma unroll
  for (int pass = 0; pass < PATCH(6, 5); ++pass)
#pragma unroll
    for (int i = pass % 2; i + 1 < count; i += 2) {
      int low = PATCH(min, umin)(keys[i], keys[i + 1]);
      keys[i + 1] = max(keys[i], keys[i + 1]), keys[i] = low;
    }
  for (int i = 0; i < count; ++i)
    row[i * stride] = keys[PATCH(i, count - 1 - i)];
}
