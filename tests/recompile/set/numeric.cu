// Kernels that lean on arithmetic, with the slow paths of its library. Their launches are in
// ours.py.

#include <cstdint>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#define KERNEL extern "C" __global__ void

static __device__ unsigned threadIndex() { return blockIdx.x * blockDim.x + threadIdx.x; }

KERNEL saxpy(float4 *y, const float4 *__restrict__ x, float a, unsigned count) {
  for (unsigned i = threadIndex(); i < count; i += gridDim.x * blockDim.x)
    y[i] = {fmaf(a, x[i].x, y[i].x), fmaf(a, x[i].y, y[i].y), fmaf(a, x[i].z, y[i].z),
            fmaf(a, x[i].w, y[i].w)};
}

KERNEL divideAndRoot(float4 *out, const float2 *in) {
  auto [a, b] = in[threadIndex()];
  out[threadIndex()] = {a / b, sqrtf(a), __frcp_rd(b), __fdiv_ru(b, a)};
}

// Large arguments take the reduction that reads a table and uses the stack.
KERNEL trigonometry(float4 *out, const float *in) {
  unsigned i = threadIndex();
  float x = i % 64 == 0 ? in[i] * 1e12f : in[i];
  out[i] = {sinf(x), cosf(x), tanf(x), __sinf(in[i])};
}

KERNEL transcendental(float4 *out, const float2 *in) {
  auto [a, b] = in[threadIndex()];
  out[threadIndex()] = {powf(fabsf(a), b), log1pf(a), erff(b), atan2f(a, tanhf(b))};
}

KERNEL doubleFunctions(double2 *out, const double *in) {
  unsigned i = threadIndex();
  double x = in[i];
  out[i] = {exp(x) / sqrt(fabs(x)), sin(i % 128 == 0 ? x * 1e20 : x) / log(fabs(x))};
}

KERNEL gravity(double *out, const double2 *bodies, int count) {
  double2 own = bodies[threadIndex()];
  double force = 0;
  for (int k = 0; k < count; ++k) {
    double dx = bodies[k].x - own.x, dy = bodies[k].y - own.y;
    force = fma(dx, rsqrt(fma(dx, dx, fma(dy, dy, 1e-3))), force);
  }
  out[threadIndex()] = force;
}

KERNEL longDivision(longlong2 *out, const longlong2 *in) {
  auto [a, b] = in[threadIndex()];
  long long divisor = b >> (a & 63) | 1;
  out[threadIndex()] = {a / divisor, (long long)(uint64_t(a >> (b & 32)) % uint64_t(divisor))};
}

// Carry chains, in products of 128 bits.
KERNEL wideHash(uint64_t *out, const uint64_t *in, int rounds) {
  unsigned __int128 state = in[threadIndex()];
  for (int k = 0; k < rounds; ++k)
    state = state * ((unsigned __int128)0x2360ed051fc65da4 << 64 | 0x4385df649fccf645) +
            (state >> 61) - k;
  out[threadIndex()] = uint64_t(state >> 64) ^ uint64_t(state);
}

KERNEL bitTricks(uint4 *out, const uint2 *in) {
  auto [a, b] = in[threadIndex()];
  out[threadIndex()] = {__popc(a) + 64 * __clz(b >> (a & 31)) + 4096u * __ffs(a & b),
                        __byte_perm(a, __brev(b), b) ^ __funnelshift_r(a, b, a),
                        __dp4a(int(a), int(b), __mulhi(a, b)) + __sad(a, b, 7),
                        __vaddus4(a, b) ^ __vmaxs2(a, b) ^ __vabsdiffu4(a, b)};
}

KERNEL conversions(uint4 *out, const float2 *in) {
  auto [a, b] = in[threadIndex()];
  out[threadIndex()] = {
      __float2int_rn(a) ^ __float2uint_ru(b) ^ unsigned(__float2ll_rd(a) >> 16),
      __float_as_uint(__int2float_rz(__float_as_int(a))) ^ __float_as_uint(floorf(b)),
      __half_as_ushort(__float2half_rz(a)) | unsigned(__bfloat16_as_ushort(__float2bfloat16(b)))
                                                 << 16,
      __float_as_uint(__double2float_ru(double(a) * 0.1)) ^ __float_as_uint(__saturatef(a)) ^
          __float_as_uint(fminf(a, __fadd_rz(a, b)))};
}

#if __CUDA_ARCH__ >= 800
KERNEL halfMath(__half2 *out, const __half2 *in, __half2 slope, int rounds) {
  __half2 x = in[threadIndex()], sum = x;
  for (int k = 0; k < rounds; ++k)
    sum = __hmin2(__hfma2_relu(sum, slope, __lowhigh2highlow(x)), __habs2(__hadd2_rn(sum, x)));
  out[threadIndex()] = __hfma2(__hgt2(x, slope), h2exp(x), __h2div(sum, x));
}

KERNEL bfloatMath(__nv_bfloat162 *out, const __nv_bfloat162 *in, float slope, int rounds) {
  __nv_bfloat162 x = in[threadIndex()], sum = x, factor = __float2bfloat162_rn(slope);
  for (int k = 0; k < rounds; ++k)
    sum = __hmax2(__hfma2(sum, factor, x), __hneg2(sum));
  float2 wide = __bfloat1622float2(sum);
  out[threadIndex()] = __floats2bfloat162_rn(wide.x * wide.y, __expf(-wide.y));
}
#endif
