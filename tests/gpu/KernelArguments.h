// The arguments of the kernels in Kernels.cu, shared by host and device.
#pragma once

#include <cstdint>

namespace resass::gpu {

/// Memory that nothing wrote holds this byte. It makes a NaN in every floating-point type, and not
/// the one that the GPU's arithmetic produces.
constexpr uint8_t poisonByte = 0xFF;
constexpr int referenceThreads = 256;

/// Elements of 16 bits, indexed by batch, head, row and feature. Strides are in elements.
struct Tensor {
  uint64_t address;
  int64_t batchStride, headStride, rowStride;
  int batches, heads, rows, features;
  bool bfloat;
};

/// For each batch, the rows in [first, end).
struct RowRanges {
  static constexpr int maxBatches = 64;
  int first[maxBatches], end[maxBatches];
};

struct FillArguments {
  Tensor tensor;
  RowRanges rows;
  uint64_t seed;
  /// The standard deviation at the first and at the last row.
  float firstDeviation, lastDeviation;
  /// The share of elements that are ten times as large.
  float outlierShare;
};

/// What one launch wrote. Log-sum-exp is indexed by batch, head and row, without gaps.
struct Results {
  Tensor output;
  uint64_t logSumExp;
};

/// For one query row, the distances of two kernels' results from those in float64.
struct RowError {
  double squaredNorm;
  double squaredError[2];
  double logSumExpError[2];
};

struct ReferenceArguments {
  Tensor q, k, v;
  RowRanges keys;
  Results results[2];
  double scale;
  bool causal;
  /// For each block, an int index into log-sum-exp, and the RowError that it fills.
  uint64_t sampledRows, errors;
};

enum Difference : uint8_t { Same, Unwritten, Overwritten, NotFinite, TooFar };

/// Compares two buffers in groups of `width` elements, and writes a Difference for each group.
/// A group may be `relative` times its L2 norm plus `absolute` away.
struct CompareArguments {
  enum Type : uint8_t { Half, BFloat, Float };
  uint64_t expected, actual, differences;
  int64_t groups;
  int width;
  Type type;
  float relative, absolute;
};

} // namespace resass::gpu
