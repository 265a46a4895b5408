// The problems on which kernels are checked and timed.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace resass::gpu {

/// What was fixed when the original kernel was compiled.
struct KernelTraits {
  int headSize = 64;
  bool bfloat = false;
  int tileRows = 128;
  int tileKeys = 128;
  int threads = 128;
  bool causal = false;

  unsigned sharedBytes() const { return 2 * headSize * (tileRows + 2 * tileKeys); }
};

enum class Layout : uint8_t {
  /// [batch, sequence, head, feature]
  SequenceMajor,
  /// [batch, head, sequence, feature]
  HeadMajor,
  /// Each tensor has strides of its own, with poison between heads, rows and batches.
  Gapped,
};

enum class Data : uint8_t { Normal, LargeLogits, Outliers, RisingLogits, FallingLogits };

enum class Submission : uint8_t {
  Stream,
  Graph,
  ConcurrentStreams,
  /// A launch reads as its queries what the launch just before it wrote.
  Chained,
};

/// The order of the axes of log-sum-exp.
enum class LogSumExpOrder : uint8_t { BatchHeadRow, HeadBatchRow, HeadRowBatch };

struct Case {
  std::string name;
  int batches = 2;
  int heads = 4;
  /// By default as many as `heads`.
  int keyHeads = 0;
  int queries = 512;
  int keys = 512;
  /// By default one over the root of the head size.
  std::optional<float> scale;
  Layout layout = Layout::SequenceMajor;
  Data data = Data::Normal;
  /// If given, where each batch's keys begin and end. The kernel reads them from device memory.
  std::vector<int> firstKeys, keyEnds;
  LogSumExpOrder order = LogSumExpOrder::BatchHeadRow;
  Submission submission = Submission::Stream;
  /// The original's library wouldn't launch it so, or its results lie elsewhere than the reference
  /// looks. The converted kernel must do what the original does, or refuse.
  bool unusual = false;
  bool timed = false;
};

const std::vector<std::string> &suiteNames();
std::vector<Case> suiteCases(const std::string &suite, const KernelTraits &traits);

} // namespace resass::gpu
