// Recursion, calls through pointers and a growing stack, and other things that few kernels have.

#define KERNEL extern "C" __global__ void

static __device__ unsigned threadIndex() { return blockIdx.x * blockDim.x + threadIdx.x; }

__constant__ unsigned salts[4] = {0x9e3779b9, 0x85ebca6b, 0xc2b2ae35, 0x27d4eb2f};
__managed__ unsigned managedTotal = 7;

__device__ __noinline__ unsigned branching(unsigned depth, unsigned seed) {
  if (depth < 2)
    return seed ^ salts[seed % 4];
  return 3 * branching(depth - 1, seed + 1) + branching(depth - 2, seed * 5);
}

KERNEL recursion(unsigned *out, const unsigned *in, int distance) {
  unsigned value = in[threadIndex()];
  value = branching(value % 7, value) + branching(value >> 30, 1);
  out[threadIndex()] = value + __shfl_xor_sync(~0u, value, distance);
}

__device__ unsigned odd(unsigned depth, const unsigned *above);

__device__ __noinline__ unsigned even(unsigned depth, const unsigned *above) {
  unsigned own[2] = {*above + depth, *above * 7};
  return depth ? odd(depth - 1, &own[*above & 1]) ^ own[1] : *above;
}

__device__ __noinline__ unsigned odd(unsigned depth, const unsigned *above) {
  return depth ? even(depth - 1, above) * 9 + *above : ~*above;
}

KERNEL mutualRecursion(unsigned *out, const unsigned *in) {
  unsigned value = in[threadIndex()];
  out[threadIndex()] = value & 64 ? even(value % 6, &value) : odd(value % 5, &value);
}

// The wrapper never mentions the registers of the last two arguments, or of the result.
__device__ __noinline__ double blend(unsigned a, unsigned b, double c) {
  return fma(c, 1.2345678912, static_cast<double>(a ^ b));
}
__device__ __noinline__ double passOn(unsigned a, unsigned b, double c) {
  return blend(a + 1, b, c);
}

KERNEL passedArguments(double *out, const unsigned *in) {
  unsigned value = in[threadIndex()];
  out[threadIndex()] = passOn(value, value >> 3, value % 100);
}

struct Term {
  __device__ virtual unsigned evaluate(unsigned x) const = 0;
};
struct Scaled : Term {
  __device__ explicit Scaled(unsigned factor) : factor(factor) {}
  __device__ unsigned evaluate(unsigned x) const override { return x * factor; }
  unsigned factor;
};
struct Sum : Term {
  __device__ Sum(const Term *left, const Term *right) : left(left), right(right) {}
  __device__ unsigned evaluate(unsigned x) const override {
    return left->evaluate(x) + right->evaluate(x >> 1);
  }
  const Term *left, *right;
};

KERNEL virtualCalls(unsigned *out, const unsigned *in) {
  unsigned value = in[threadIndex()];
  Scaled leaf(value | 1);
  Sum inner(&leaf, &leaf), outer(value & 2 ? static_cast<Term *>(&inner) : &leaf, &inner);
  out[threadIndex()] = (value & 4 ? static_cast<Term *>(&outer) : &leaf)->evaluate(value);
}

KERNEL growingStack(unsigned *out, const unsigned *in, int count) {
  unsigned value = in[threadIndex()];
  auto *scratch = static_cast<volatile unsigned *>(alloca(4 * count));
  for (int i = 0; i < count; ++i)
    scratch[i] = value >> i;
  out[threadIndex()] = scratch[value % count] + scratch[0];
}

KERNEL managedData(unsigned *out, const unsigned *in) {
  out[threadIndex()] = in[threadIndex()] + managedTotal;
}

KERNEL negatedProduct(float4 *out, const uint4 *in) {
  uint4 words = in[threadIndex()];
  asm("neg.f16x2 %0, %0; neg.f16x2 %1, %1;" : "+r"(words.x), "+r"(words.y));
  float4 sums = {1, 2, 3, 4};
  asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
      "{%0, %1, %2, %3};"
      : "+f"(sums.x), "+f"(sums.y), "+f"(sums.z), "+f"(sums.w)
      : "r"(words.x), "r"(words.y), "r"(words.z));
  out[threadIndex()] = sums;
}

#if __CUDA_ARCH__ >= 800
// What cuda::barrier is made of.
KERNEL phasedBarrier(unsigned *out, const unsigned *in) {
  __shared__ unsigned long long barrier;
  __shared__ unsigned staged[256];
  auto place = static_cast<unsigned>(__cvta_generic_to_shared(&barrier));
  if (threadIdx.x == 0)
    asm volatile("mbarrier.init.shared.b64 [%0], 256;" ::"r"(place) : "memory");
  __syncthreads();
  unsigned value = in[threadIndex()];
  for (int phase = 0; phase < 6; ++phase) {
    if (phase % 2)
      value = 3 * value + staged[(threadIdx.x + 37 * phase) % 256];
    else
      staged[threadIdx.x] = value;
    asm volatile(
        "{ .reg .b64 state; .reg .pred over; mbarrier.arrive.shared.b64 state, [%0];"
        "wait: mbarrier.test_wait.shared.b64 over, [%0], state; @!over bra wait; }" ::"r"(place)
        : "memory");
  }
  out[threadIndex()] = value;
}
#endif
