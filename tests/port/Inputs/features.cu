// A program that checks its own kernels, which need the driver's help: managed memory, textures,
// surfaces, a cooperative launch and a deep stack.

#include <cooperative_groups.h>
#include <cstdio>
#include <cuda/barrier>
#include <cuda/pipeline>

constexpr int side = 16, count = side * side;

__managed__ int results[count];
__managed__ int source[count];
__managed__ int offset = 5;

__global__ void managed() { results[threadIdx.x] = source[threadIdx.x] + offset; }

__global__ void fetched(cudaTextureObject_t texture) {
  results[threadIdx.x] = tex1Dfetch<int>(texture, count - 1 - static_cast<int>(threadIdx.x));
}

__global__ void painted(cudaSurfaceObject_t surface) {
  int x = threadIdx.x % side, y = threadIdx.x / side;
  surf2Dwrite(static_cast<float>(4 * x + 100 * y), surface, 4 * x, y);
}

// Halfway between two texels of a row, from a handle that is in memory.
__global__ void sampled(const cudaTextureObject_t *texture, cudaSurfaceObject_t surface) {
  int x = threadIdx.x % side, y = threadIdx.x / side;
  float outside = surf2Dread<float>(surface, 4 * (x + side), y, cudaBoundaryModeZero);
  results[threadIdx.x] = __float2int_rn(tex2D<float>(*texture, x + 1.0f, y + 0.5f) + outside +
                                        surf2Dread<float>(surface, 4 * x, y));
}

__global__ void gridWide() {
  int index = blockIdx.x * blockDim.x + threadIdx.x;
  results[index] = source[index];
  cooperative_groups::this_grid().sync();
  int other = results[count - 1 - index];
  cooperative_groups::this_grid().sync();
  results[index] = other;
}

#pragma nv_diag_suppress static_var_with_dynamic_init

__global__ void barriers() {
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  __shared__ int staged[count];
  if (threadIdx.x == 0)
    init(&barrier, count);
  __syncthreads();
  cuda::memcpy_async(&staged[threadIdx.x], &source[threadIdx.x], cuda::aligned_size_t<4>(4),
                     barrier);
  barrier.arrive_and_wait();
  int other = staged[count - 1 - threadIdx.x];
  barrier.arrive_and_wait();
  staged[threadIdx.x] = 0;
  results[threadIdx.x] = other;
}

__global__ void pipelined() {
  constexpr int width = 64;
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
  __shared__ int staged[2][width];
  auto block = cooperative_groups::this_thread_block();
  auto pipeline = cuda::make_pipeline(block, &state);
  for (int step = 0; step <= count / width; ++step) {
    if (step < count / width) {
      pipeline.producer_acquire();
      cuda::memcpy_async(block, staged[step % 2], &source[step * width],
                         cuda::aligned_size_t<4>(sizeof staged[0]), pipeline);
      pipeline.producer_commit();
    }
    if (step) {
      pipeline.consumer_wait();
      results[count - step * width + threadIdx.x] = staged[(step - 1) % 2][width - 1 - threadIdx.x];
      pipeline.consumer_release();
    }
  }
}

__device__ __noinline__ int descend(int depth) {
  volatile int own = depth;
  return depth ? descend(depth - 1) + own : 0;
}

__global__ void deep() { results[threadIdx.x] = descend(threadIdx.x); }

static int failures;

template <typename Expected>
static void check(const char *name, Expected expected) {
  cudaError_t error = cudaGetLastError();
  error = error ? error : cudaDeviceSynchronize();
  int wrong = 0;
  for (int i = 0; !error && i < count; ++i) {
    wrong += results[i] != expected(i);
    results[i] = -1;
  }
  if (error || wrong)
    std::printf("%s: %d wrong, %s\n", name, wrong, cudaGetErrorString(error));
  failures += error || wrong;
}

int main() {
  cudaFuncAttributes attributes;
  if (cudaError_t error = cudaFuncGetAttributes(&attributes, managed)) {
    std::printf("%s\n", cudaGetErrorString(error));
    return 1;
  }
  for (int i = 0; i < count; ++i)
    source[i] = i * i;
  auto reversed = [](int i) { return (count - 1 - i) * (count - 1 - i); };
  managed<<<1, count>>>();
  check("managed", [](int i) { return i * i + 5; });

  cudaResourceDesc line{cudaResourceTypeLinear}, plane{cudaResourceTypeArray};
  line.res.linear.desc = cudaCreateChannelDesc<int>();
  line.res.linear.sizeInBytes = sizeof source;
  cudaMalloc(&line.res.linear.devPtr, sizeof source);
  cudaMemcpy(line.res.linear.devPtr, source, sizeof source, cudaMemcpyDefault);
  cudaTextureDesc plain{},
      filtered{{cudaAddressModeClamp, cudaAddressModeClamp}, cudaFilterModeLinear};
  cudaTextureObject_t *texture = nullptr;
  cudaMallocManaged(&texture, sizeof *texture);
  cudaCreateTextureObject(texture, &line, &plain, nullptr);
  fetched<<<1, count>>>(*texture);
  check("fetched", reversed);

  cudaChannelFormatDesc floats = cudaCreateChannelDesc<float>();
  cudaMallocArray(&plane.res.array.array, &floats, side, side, cudaArraySurfaceLoadStore);
  cudaSurfaceObject_t surface = 0;
  cudaCreateSurfaceObject(&surface, &plane);
  cudaCreateTextureObject(texture, &plane, &filtered, nullptr);
  painted<<<1, count>>>(surface);
  sampled<<<1, count>>>(texture, surface);
  check("sampled",
        [](int i) { return 8 * (i % side) + 200 * (i / side) + 2 * (i % side < side - 1); });

  cudaLaunchCooperativeKernel(reinterpret_cast<void *>(gridWide), 8, count / 8, nullptr);
  check("gridWide", reversed);
  barriers<<<1, count>>>();
  check("barriers", reversed);
  pipelined<<<1, 64>>>();
  check("pipelined", reversed);
  cudaDeviceSetLimit(cudaLimitStackSize, 16 << 10);
  deep<<<1, count>>>();
  check("deep", [](int i) { return i * (i + 1) / 2; });
  std::printf("%d of 7 checks failed\n", failures);
  return failures != 0;
}
