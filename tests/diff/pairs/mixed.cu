// Kernels with calls, variables and irregular control. generate.py says what PICK and PATCH stand
// for.

// kernel: printf
__device__ const char *labels[] = {"even", PATCH("odd", "old")};
__global__ void report(const int *values, float limit) {
  int value = values[threadIdx.x];
  if (PATCH(value > limit, value >= limit))
    printf(PATCH("%d is %s in %d\n", "%x is %s in %d\n"), value * PICK(1, 3), labels[value & 1],
           PATCH(blockIdx.x, blockIdx.y));
  if (value == PICK(7, 100))
    printf("found %f\n", PATCH(limit, -limit));
}

// kernel: variables in an anonymous namespace
namespace {
__device__ unsigned tickets = PATCH(0, 1), spare;
__constant__ float gain = PATCH(1.5f, 2.5f);
} // namespace
static __device__ float offsets[4] = {1, 2, PATCH(3, 5), 4};
__global__ void queue(float *items) {
  unsigned ticket = atomicAdd(&PATCH(tickets, spare), PICK(1, 2));
  items[ticket] = items[threadIdx.x] * gain + offsets[ticket % PATCH(4, 2)];
}

// kernel: a kernel in an anonymous namespace, with a table
namespace {
__constant__ float taps[8] = {1, 4, 6, PATCH(4, 5), 1, 2, 3, 9};
__global__ void filter(const float *in, float *out, int count) {
  int at = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int i = 0; i < count; ++i)
    sum += taps[PATCH(i, i + 1) & 7] * in[PATCH(at + i, at - i)];
  out[at] = PATCH(sum, fabsf(sum)) * taps[PICK(2, 5)];
}
} // namespace
void *keep() { return reinterpret_cast<void *>(filter); }

// kernel: divisions and roots, which are subroutines
__global__ void prices(const float *spot, const float *strike, float *out, float rate, int count) {
  constexpr int lanes = PICK(2, 3, 4);
  int at = (blockIdx.x * blockDim.x + threadIdx.x) * lanes;
  if (PATCH(at >= count, at > count))
    return;
  float results[lanes];
  for (int i = 0; i < lanes; ++i) {
    float s = spot[at + i], k = strike[at + i];
    float d = (logf(PATCH(s / k, k / s)) + PATCH(0.5f, 0.25f) * rate) / sqrtf(rate + i);
    results[i] = s * PATCH(erff, tanhf)(d) - k * expf(PATCH(-rate, rate));
  }
  for (int i = 0; i < lanes; ++i)
    out[at + i] = results[i];
}

// kernel: a histogram
__global__ void histogram(const unsigned char *bytes, unsigned *totals, size_t count) {
  __shared__ unsigned bins[PATCH(256, 512)];
  bins[threadIdx.x] = PATCH(0, 1);
  __syncthreads();
  for (size_t at = blockIdx.x * 256 + threadIdx.x; at < count; at += gridDim.x * 256)
    PATCH(atomicAdd, atomicMax)(&bins[bytes[at] >> PICK(0, 1, 2)], 1);
  PATCH(__syncthreads(), __threadfence_block());
  PATCH(atomicAdd, atomicOr)(&totals[threadIdx.x], bins[threadIdx.x]);
}

// kernel: a sparse product
__global__ void sparse(const int *starts, const int *columns, const float *values, const float *x,
                       float *y, int rows) {
  int row = (blockIdx.x * blockDim.x + threadIdx.x) / PICK(8, 32);
  if (row >= rows)
    return;
  float sum = 0;
  for (int at = starts[row] + threadIdx.x % 8; at < starts[row + PATCH(1, 2)]; at += PATCH(8, 4))
    sum += values[at] * PATCH(x, values)[columns[at]];
  if (PATCH(sum != 0, sum > 0))
    atomicAdd(&y[row], sum);
}

// kernel: an interpreter, with a call that stays one
__device__ __noinline__ int scramble(int x, int y) { return PATCH(x * 31 + y, y * 31 + x) % 1021; }
__global__ void interpret(const int *program, int *results, int length) {
  int a = threadIdx.x, b = PICK(1, 5);
  for (int at = 0; at < length; ++at)
    switch (program[at]) {
    case 0:
      a = scramble(a, PATCH(b, at));
      break;
    case 1:
      b = PATCH(a / b, a % b);
      break;
    case PATCH(2, 6):
      results[b] = a;
      break;
    case 3:
      a = __popc(b) + PATCH(__clz, __ffs)(a);
      break;
    case 4:
      b ^= results[a];
    }
  results[threadIdx.x] = PATCH(a - b, b - a);
}

// kernel: a scan
__global__ void __launch_bounds__(PATCH(256, 512)) scan(const int *in, int *out) {
  constexpr int count = PICK(4, 8, 12);
  __shared__ int totals[8];
  int items[count], sum = 0, lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  for (int i = 0; i < count; ++i)
    items[i] = sum += in[(blockIdx.x * 256 + threadIdx.x) * count + i];
  for (int step = 1; step < 32; step *= 2)
    if (int other = __shfl_up_sync(~0U, sum, step); PATCH(lane >= step, lane > step))
      sum += other;
  if (lane == PATCH(31, 30))
    totals[warp] = sum;
  __syncthreads();
  for (int i = 0; i < 8; ++i)
    sum += PATCH(i<warp, i> warp) ? totals[i] : 0;
  for (int i = 0; i < count; ++i)
    out[(blockIdx.x * 256 + threadIdx.x) * count + i] = sum + items[i] - items[count - 1];
}
