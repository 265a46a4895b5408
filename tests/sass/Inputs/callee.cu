// A kernel that needs few registers itself, and many for the function that it calls.

__noinline__ __device__ float heavy(const float *in, int n) {
  float sums[32] = {};
  for (int i = 0; i < n; ++i)
#pragma unroll
    for (int j = 0; j < 32; ++j)
      sums[j] = sums[j] * in[i] + in[j + i];
  float product = 1;
  for (float sum : sums)
    product *= sum;
  return product;
}

__global__ void light(float *out, int n) { *out = heavy(out, n); }
