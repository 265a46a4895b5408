// Kernels whose control flow or storage is hard to translate. Their launches are in ours.py.

#include <cassert>
#include <cstdint>
#include <cstdio>

#define KERNEL extern "C" __global__ void

static __device__ unsigned threadIndex() { return blockIdx.x * blockDim.x + threadIdx.x; }

KERNEL collatz(uint16_t *out, const uint32_t *in, unsigned count) {
  unsigned i = threadIndex();
  if (i >= count)
    return;
  uint64_t value = in[i];
  unsigned steps = 0;
  for (; value > 1; ++steps)
    value = value % 2 ? 3 * value + 1 : value / 2;
  out[i] = steps;
}

KERNEL mandelbrot(int *out, int width, int height, float step, int limit) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height)
    return;
  float real = fmaf(x, step, -2), imaginary = fmaf(y, step, -1.25f), a = 0, b = 0;
  int n = 0;
  for (; n < limit && fmaf(a, a, b * b) < 4; ++n) {
    float next = fmaf(a, a, fmaf(-b, b, real));
    b = fmaf(2 * a, b, imaginary);
    a = next;
  }
  out[y * width + x] = n;
}

// Lanes leave two loops at different depths, and must have met again for the vote.
KERNEL nestedExits(uint32_t *out, const uint32_t *in, unsigned count) {
  unsigned i = threadIndex(), state = in[i], sum = 0;
  for (unsigned outer = 0; outer < (in[i] & 15); ++outer) {
    for (unsigned inner = 0; inner < 8; ++inner) {
      state = state * 1664525 + 1013904223;
      if (state >> 29 == 0)
        break;
      if (state >> 26 == 63)
        goto done;
      if (state & 256)
        continue;
      sum += in[(i + state % 64) % count];
    }
    sum ^= outer;
  }
done:
  out[i] = sum + __ballot_sync(~0u, sum & 1);
}

// A jump table. It is written in PTX, because nvcc turns a small switch into comparisons.
KERNEL interpreter(uint32_t *out, const uint32_t *in, const uint8_t *program, unsigned length) {
  unsigned i = threadIndex(), a = in[i], b = i;
  for (unsigned counter = 0; counter < length; ++counter) {
    unsigned code = program[counter] + (a >> 30 == 0), result;
    asm volatile("{ targets: .branchtargets A, B, C, D, E, F, G, H;\n"
                 "brx.idx %3, targets;\n"
                 "A: add.u32 %0, %1, %2; bra Z;\n"
                 "B: mad.lo.u32 %0, %1, 2654435761, %2; bra Z;\n"
                 "C: brev.b32 %0, %1; bra Z;\n"
                 "D: shf.l.wrap.b32 %0, %1, %2, 7; bra Z;\n"
                 "E: xor.b32 %0, %1, %2; bra Z;\n"
                 "F: prmt.b32 %0, %1, %2, 0x2741; bra Z;\n"
                 "G: sub.u32 %0, %2, %1; bra Z;\n"
                 "H: not.b32 %0, %1;\n"
                 "Z: }"
                 : "=r"(result)
                 : "r"(a), "r"(b), "r"(code % 8));
    b = a;
    a = result;
  }
  out[i] = a;
}

static __device__ __noinline__ uint32_t commonDivisor(uint32_t a, uint32_t b) {
  while (b) {
    uint32_t rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

static __device__ __noinline__ uint2 lowestTerms(uint32_t a, uint32_t b) {
  uint32_t divisor = commonDivisor(a, b);
  return {a / divisor, b / divisor};
}

KERNEL nestedCalls(uint2 *out, const uint2 *in, unsigned count) {
  unsigned i = threadIndex();
  if (i < count)
    out[i] = in[i].x % 3 ? lowestTerms(in[i].x, in[i].y) : uint2{commonDivisor(in[i].y, 5040), 0};
}

static __device__ __noinline__ int sumOfFour(const int *values, int first) {
  int sum = 0;
  for (int k = 0; k < 4; ++k)
    sum += values[(first + k * k) % 16];
  return sum;
}

// One pointer reaches shared, local or global memory, as the data decide.
KERNEL genericPointers(int *out, const int *in) {
  __shared__ int staged[256];
  unsigned i = threadIndex();
  int own[16], value = in[i];
  staged[threadIdx.x] = value;
  for (int k = 0; k < 16; ++k)
    own[k] = value >> k;
  __syncthreads();
  const int *sources[] = {staged + threadIdx.x / 16 * 16, own, in + i / 16 * 16};
  out[i] = sumOfFour(sources[value % 3], value & 15) + __isShared(sources[value / 3 % 3]);
}

KERNEL stackSort(float *out, const float *in, unsigned count, int length) {
  unsigned i = threadIndex();
  float sorted[24];
  for (int k = 0; k < length; ++k) {
    float value = in[k * count + i];
    int place = k;
    for (; place > 0 && sorted[place - 1] > value; --place)
      sorted[place] = sorted[place - 1];
    sorted[place] = value;
  }
  out[i] = sorted[length / 2];
}

__constant__ float taps[33];
__constant__ int strides[4] = {1, 2, 3, 5};

KERNEL constantFilter(float *out, const float *in, int radius) {
  unsigned i = threadIndex();
  float sum = 0;
  for (int k = 0; k <= 2 * radius; ++k)
    sum = fmaf(taps[k], in[i + k * strides[blockIdx.x % 4]], sum);
  out[i] = sum + taps[threadIdx.x % 2];
}

__device__ uint32_t nibbleCodes[16] = {0x3a,  0x91c, 0x7,    0xe55, 0x120, 0x4f1, 0xb2, 0x808,
                                       0x6d3, 0x1f,  0xc4a1, 0x77,  0x2e9, 0x5b0, 0xd,  0xa36};
__device__ uint32_t *codeTables[2] = {nibbleCodes, nibbleCodes + 8};
__device__ unsigned long long codeTotal;

KERNEL deviceData(uint32_t *out, const uint32_t *in) {
  unsigned i = threadIndex(), code = codeTables[i % 2][i % 8];
  for (uint32_t rest = in[i]; rest; rest >>= 4)
    code = code * 33 ^ nibbleCodes[rest & 15];
  out[i] = code;
  if (code % 1024 == 0)
    atomicAdd(&codeTotal, code);
}

struct Polynomial {
  uint8_t degree;
  int16_t shift;
  double scale;
  float coefficients[12];
};

KERNEL structParameter(float *out, const float *in, Polynomial polynomial) {
  unsigned i = threadIndex();
  float sum = polynomial.shift;
#pragma unroll 1
  for (int k = polynomial.degree; k >= 0; --k)
    sum = fmaf(sum, in[i], polynomial.coefficients[k]);
  out[i] = sum * polynomial.scale;
}

KERNEL binarySearch(int *out, const int *keys, const int *sorted, int length) {
  int low = 0, high = length, key = keys[threadIndex()];
  while (low < high) {
    int middle = (low + high) / 2;
    if (sorted[middle] == key) {
      out[threadIndex()] = middle;
      return;
    }
    sorted[middle] < key ? low = middle + 1 : high = middle;
  }
  out[threadIndex()] = ~low;
}

KERNEL printAndAssert(int *out, const int *in, unsigned loudThread) {
  unsigned i = threadIndex();
  assert(in[i] >= 0);
  out[i] = in[i] / 7;
  if (i == loudThread)
    out[i] += printf("printed by thread %u: %d %.3f %s\n", i, in[i], in[i] / 8.0, "text");
}
