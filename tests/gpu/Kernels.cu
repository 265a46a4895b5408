// The test's own kernels: random inputs, attention in float64, and comparison of results.

#include "tests/gpu/KernelArguments.h"

using namespace resass::gpu;

namespace {

__device__ float widen(uint16_t bits, bool bfloat) {
  if (bfloat)
    return __uint_as_float(uint32_t{bits} << 16);
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

__device__ uint16_t narrow(float value, bool bfloat) {
  uint16_t bits;
  if (bfloat)
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  else
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

__device__ uint16_t *rowOf(const Tensor &tensor, int batch, int head, int row) {
  return reinterpret_cast<uint16_t *>(tensor.address) + batch * tensor.batchStride +
         head * tensor.headStride + row * tensor.rowStride;
}

/// The finalizer of SplitMix64.
__device__ uint64_t scramble(uint64_t x) {
  x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
  x = (x ^ x >> 27) * 0x94D049BB133111EB;
  return x ^ x >> 31;
}

/// Twenty-one of `bits` as a number in (0, 1].
__device__ float uniform(uint64_t bits) { return ((bits & 0x1FFFFF) + 1) / 2097152.0f; }

/// Gives each thread of the block the combination of all their values.
template <typename Combine>
__device__ double reduceBlock(double value, Combine combine) {
  __shared__ double perWarp[referenceThreads / 32];
  for (int distance = 16; distance > 0; distance /= 2)
    value = combine(value, __shfl_xor_sync(~0u, value, distance));
  __syncthreads();
  if (threadIdx.x % 32 == 0)
    perWarp[threadIdx.x / 32] = value;
  __syncthreads();
  value = perWarp[0];
  for (int warp = 1; warp < referenceThreads / 32; ++warp)
    value = combine(value, perWarp[warp]);
  return value;
}

__device__ double sumBlock(double value) {
  return reduceBlock(value, [](double a, double b) { return a + b; });
}

struct Element {
  float value;
  bool written;
};

__device__ Element readElement(uint64_t buffer, int64_t index, CompareArguments::Type type) {
  if (type == CompareArguments::Float) {
    uint32_t bits = reinterpret_cast<const uint32_t *>(buffer)[index];
    return {__uint_as_float(bits), bits != poisonByte * 0x01010101u};
  }
  uint16_t bits = reinterpret_cast<const uint16_t *>(buffer)[index];
  return {widen(bits, type == CompareArguments::BFloat), bits != poisonByte * 0x0101u};
}

} // namespace

extern "C" __global__ void fillRandom(const __grid_constant__ FillArguments arguments) {
  const Tensor &tensor = arguments.tensor;
  int batch = blockIdx.y, head = blockIdx.z;
  int index = blockIdx.x * blockDim.x + threadIdx.x, row = index / tensor.features;
  if (row < arguments.rows.first[batch] || row >= arguments.rows.end[batch])
    return;
  uint64_t bits = scramble(scramble(arguments.seed + batch * tensor.heads + head) + index);
  float normal = sqrtf(-2 * logf(uniform(bits))) * cospif(2 * uniform(bits >> 21));
  float deviation = arguments.firstDeviation +
                    (arguments.lastDeviation - arguments.firstDeviation) * row / tensor.rows;
  if (uniform(bits >> 42) <= arguments.outlierShare)
    deviation *= 10;
  rowOf(tensor, batch, head, row)[index % tensor.features] =
      narrow(normal * deviation, tensor.bfloat);
}

/// One block for each sampled row. A thread scores one key of each chunk and owns one feature.
extern "C" __global__ void measureErrors(const __grid_constant__ ReferenceArguments arguments) {
  __shared__ double query[referenceThreads], weights[referenceThreads];
  const Tensor &q = arguments.q, &k = arguments.k, &v = arguments.v;
  int thread = threadIdx.x;
  int index = reinterpret_cast<const int *>(arguments.sampledRows)[blockIdx.x];
  int row = index % q.rows, head = index / q.rows % q.heads, batch = index / q.rows / q.heads;
  int keyHead = head / (q.heads / k.heads);
  bool ownsFeature = thread < q.features;
  if (ownsFeature)
    query[thread] = widen(rowOf(q, batch, head, row)[thread], q.bfloat);
  __syncthreads();

  // The causal diagonal ends at the last row and the last key.
  int end = arguments.keys.end[batch] - (arguments.causal ? q.rows - 1 - row : 0);
  double maximum = -INFINITY, sum = 0, output = 0;
  for (int start = arguments.keys.first[batch]; start < end; start += referenceThreads) {
    double score = -INFINITY;
    if (start + thread < end) {
      const uint16_t *key = rowOf(k, batch, keyHead, start + thread);
      score = 0;
      for (int feature = 0; feature < q.features; ++feature)
        score += query[feature] * widen(key[feature], k.bfloat);
      score *= arguments.scale;
    }
    double grown = fmax(maximum, reduceBlock(score, [](double a, double b) { return fmax(a, b); }));
    double factor = exp(maximum - grown);
    maximum = grown;
    weights[thread] = exp(score - maximum);
    sum = sum * factor + sumBlock(weights[thread]);
    output *= factor;
    for (int key = 0; ownsFeature && key < min(referenceThreads, end - start); ++key)
      output += weights[key] * widen(rowOf(v, batch, keyHead, start + key)[thread], v.bfloat);
  }
  output = sum > 0 ? output / sum : 0;
  double logSumExp = sum > 0 ? maximum + log(sum) : INFINITY;

  RowError error{sumBlock(output * output)};
  for (int which = 0; which < 2; ++which) {
    const Results &results = arguments.results[which];
    double difference =
        ownsFeature ? widen(rowOf(results.output, batch, head, row)[thread], q.bfloat) - output : 0;
    error.squaredError[which] = sumBlock(difference * difference);
    double theirs = reinterpret_cast<const float *>(results.logSumExp)[index];
    error.logSumExpError[which] = theirs == logSumExp ? 0 : fabs(theirs - logSumExp);
  }
  if (thread == 0)
    reinterpret_cast<RowError *>(arguments.errors)[blockIdx.x] = error;
}

extern "C" __global__ void compareGroups(const __grid_constant__ CompareArguments arguments) {
  int64_t group = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (group >= arguments.groups)
    return;
  Difference difference = Same;
  double squaredNorm = 0, squaredError = 0;
  for (int i = 0; i < arguments.width && difference == Same; ++i) {
    Element expected = readElement(arguments.expected, group * arguments.width + i, arguments.type);
    Element actual = readElement(arguments.actual, group * arguments.width + i, arguments.type);
    if (expected.written != actual.written) {
      difference = expected.written ? Unwritten : Overwritten;
    } else if (isfinite(expected.value) && isfinite(actual.value)) {
      double error = double{actual.value} - expected.value;
      squaredNorm += double{expected.value} * expected.value;
      squaredError += error * error;
    } else if (expected.value != actual.value && !(isnan(expected.value) && isnan(actual.value))) {
      difference = NotFinite;
    }
  }
  if (difference == Same &&
      sqrt(squaredError) > arguments.relative * sqrt(squaredNorm) + arguments.absolute)
    difference = TooFar;
  reinterpret_cast<Difference *>(arguments.differences)[group] = difference;
}
