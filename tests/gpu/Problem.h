// A case's tensors on the device, and the launch with which FlashAttention-2 would solve it.
#pragma once

#include "runtime/resass.h"
#include "tests/gpu/Cases.h"
#include "tests/gpu/KernelArguments.h"
#include "tests/gpu/TestKernels.h"
#include "verify/gpu/Device.h"

namespace resass::gpu {

/// Rows of poison before and after each tensor: more than any tile has.
constexpr int64_t guardRows = 512;

/// A tensor between guard bands. Its strides are whole rows, so the buffer is an array of rows.
struct GuardedTensor {
  /// `shape` has all but the address. `elements` is its extent.
  GuardedTensor(Tensor shape, int64_t elements);

  Buffer buffer;
  Tensor tensor;
};

struct Outputs {
  Results results() const { return {output.tensor, logSumExp.address + guardRows * sizeof(float)}; }

  GuardedTensor output;
  Buffer logSumExp;
};

struct Launch {
  ResassLaunch on(CUstream stream) const {
    return {{grid[0], grid[1], grid[2]}, {threads, 1, 1}, params.data(), params.size(), stream};
  }

  std::array<unsigned, 3> grid;
  unsigned threads;
  unsigned sharedBytes;
  std::array<uint8_t, 472> params;
};

class Problem {
public:
  /// Elements that the original doesn't read stay poisoned.
  Problem(Case description, const KernelTraits &traits, uint64_t seed);

  /// Poisoned, and laid out as the queries are unless the layout is gapped.
  Outputs newOutputs() const;
  Launch launch(const Results &results) const { return launch(q.tensor, results); }
  Launch launch(const Tensor &queries, const Results &results) const;

  const Case description;
  const KernelTraits traits;
  const float scale;
  const RowRanges keys;
  const GuardedTensor q, k, v;

private:
  GuardedTensor allocate(int heads, int rows, int tile, int gap) const;
  void fill(uint64_t seed) const;

  std::optional<Buffer> firstKeys, keyEnds;
};

} // namespace resass::gpu
