// A PyTorch operator that divides each row by its root mean square.

#include <ATen/cuda/CUDAContextLight.h>
#include <ATen/ops/empty_like.h>
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

static __global__ void normalizeRows(const at::Half *in, at::Half *out, int width) {
  in += size_t(blockIdx.x) * width;
  out += size_t(blockIdx.x) * width;
  float squares = 0;
  for (int i = threadIdx.x; i < width; i += warpSize)
    squares += float(in[i]) * float(in[i]);
  for (int distance = warpSize / 2; distance; distance /= 2)
    squares += __shfl_xor_sync(~0U, squares, distance);
  for (int i = threadIdx.x; i < width; i += warpSize)
    out[i] = float(in[i]) / sqrtf(squares / width);
}

static at::Tensor normalize(const at::Tensor &rows) {
  at::Tensor result = at::empty_like(rows);
  normalizeRows<<<rows.size(0), 32, 0, c10::cuda::getCurrentCUDAStream()>>>(
      rows.data_ptr<at::Half>(), result.data_ptr<at::Half>(), rows.size(1));
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return result;
}

TORCH_LIBRARY(norm, library) { library.def("normalize", normalize); }
