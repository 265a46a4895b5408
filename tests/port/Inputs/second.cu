extern "C" __global__ void square(int *data) { data[threadIdx.x] *= data[threadIdx.x]; }

/// 49, unless the kernel fails.
int runSecond() {
  int value = 7, *data = nullptr;
  cudaMalloc(&data, sizeof value);
  cudaMemcpy(data, &value, sizeof value, cudaMemcpyHostToDevice);
  square<<<1, 1>>>(data);
  cudaMemcpy(&value, data, sizeof value, cudaMemcpyDeviceToHost);
  return value;
}
