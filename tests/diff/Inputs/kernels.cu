// The tests make variants of these kernels by editing their PTX.

__device__ int counter;
__constant__ float weight = 1.5f;

extern "C" __global__ void affine(float *x) { x[threadIdx.x] = x[threadIdx.x] * 2 + 1; }

extern "C" __global__ void variables(float *x) {
  x[threadIdx.x] *= weight;
  atomicAdd(&counter, 1);
}

extern "C" __global__ void literal(double *x) { x[threadIdx.x] *= 0.1; }

// A loop, a subroutine for the division, shared memory and a barrier.
extern "C" __global__ void normalize(float *x, int n) {
  __shared__ float sums[128];
  float sum = 0;
  for (int i = threadIdx.x; i < n; i += 128)
    sum += x[i] * x[i];
  sums[threadIdx.x] = sum;
  __syncthreads();
  x[threadIdx.x] /= sums[127 - threadIdx.x];
}
