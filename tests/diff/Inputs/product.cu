// A tiled matrix product that needs about 64 registers.

extern "C" __global__ void product(const float *a, const float *b, float *c, int n) {
  constexpr int rows = 8, columns = 4, depth = 16;
  __shared__ float left[depth][16 * rows], right[depth][16 * columns];
  int x = threadIdx.x, y = threadIdx.y;
  int row = blockIdx.y * 16 * rows, column = blockIdx.x * 16 * columns;
  float sums[rows][columns] = {};
  for (int k = 0; k < n; k += depth) {
    for (int i = 0; i < rows; ++i)
      left[y][x * rows + i] = a[(k + y) * n + row + x * rows + i];
    for (int j = 0; j < columns; ++j)
      right[y][x * columns + j] = b[(k + y) * n + column + x * columns + j];
    __syncthreads();
    for (int step = 0; step < depth; ++step)
      for (int i = 0; i < rows; ++i)
        for (int j = 0; j < columns; ++j)
          sums[i][j] += left[step][y * rows + i] * right[step][x * columns + j];
    __syncthreads();
  }
  for (int i = 0; i < rows; ++i)
    for (int j = 0; j < columns; ++j)
      c[(row + y * rows + i) * n + column + x * columns + j] = sums[i][j];
}
