// Kernels that ptxas or nvcc spell in another way under a register limit.

#include <cstdio>

/// The slow path of a division is a subroutine, beside the driver's function.
extern "C" __global__ void divided(float4 *data) {
  float4 v = data[threadIdx.x];
  data[threadIdx.x] = {v.x / v.y, sqrtf(v.z), 1 / v.w, v.y / SIGN(v.x)};
  if (v.x == 7)
    printf("%f\n", v.y);
}

/// The upper halves of these registers hold whatever was there.
extern "C" __global__ void narrow(const short *in, short *out, int size, int stride) {
  short kept[8];
  for (int i = 0; i < 8; ++i)
    kept[i] = threadIdx.x + 32 * i < size ? in[(threadIdx.x + 32 * i) / stride] >> 1 : EMPTY;
  for (int i = 0; i < 8; ++i)
    out[threadIdx.x + 32 * i] = kept[i];
}
