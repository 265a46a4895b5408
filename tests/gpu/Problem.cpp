#include "tests/gpu/Problem.h"

#include <cmath>
#include <cstring>
#include <numbers>

namespace resass::gpu {
namespace {

int roundUp(int value, int step) { return (value + step - 1) / step * step; }

Case withDefaults(Case description) {
  if (description.keyHeads == 0)
    description.keyHeads = description.heads;
  return description;
}

RowRanges keyRanges(const Case &description) {
  RowRanges ranges{};
  for (int batch = 0; batch < description.batches; ++batch) {
    ranges.first[batch] = description.firstKeys.empty() ? 0 : description.firstKeys[batch];
    ranges.end[batch] = description.keyEnds.empty() ? description.keys : description.keyEnds[batch];
  }
  return ranges;
}

/// The original reads whole tiles.
void fillTiles(FillArguments arguments, int tile) {
  const Tensor &tensor = arguments.tensor;
  RowRanges &rows = arguments.rows;
  for (int batch = 0; batch < tensor.batches; ++batch)
    rows.end[batch] = rows.first[batch] + roundUp(rows.end[batch] - rows.first[batch], tile);
  constexpr unsigned threads = 256;
  unsigned blocks = roundUp(roundUp(tensor.rows, tile) * tensor.features, threads) / threads;
  launchTestKernel("fillRandom", {blocks, unsigned(tensor.batches), unsigned(tensor.heads)},
                   threads, &arguments);
}

/// Writes `values` one after the other from `offset` on.
template <typename... Values>
void put(Launch &launch, size_t offset, Values... values) {
  ((std::memcpy(&launch.params[offset], &values, sizeof values), offset += sizeof values), ...);
}

} // namespace

GuardedTensor::GuardedTensor(Tensor shape, int64_t elements)
    : buffer((elements + 2 * guardRows * shape.features) * sizeof(uint16_t)), tensor(shape) {
  tensor.address = buffer.address + guardRows * shape.features * sizeof(uint16_t);
}

Problem::Problem(Case given, const KernelTraits &traits, uint64_t seed)
    : description(withDefaults(std::move(given))), traits(traits),
      scale(description.scale.value_or(1 / std::sqrt(float(traits.headSize)))),
      keys(keyRanges(description)),
      q(allocate(description.heads, description.queries, traits.tileRows, 1)),
      k(allocate(description.keyHeads, description.keys, traits.tileKeys, 2)),
      v(allocate(description.keyHeads, description.keys, traits.tileKeys, 3)) {
  if (!description.firstKeys.empty())
    firstKeys.emplace(description.firstKeys);
  if (!description.keyEnds.empty())
    keyEnds.emplace(description.keyEnds);
  fill(seed);
}

GuardedTensor Problem::allocate(int heads, int rows, int tile, int gap) const {
  bool gapped = description.layout == Layout::Gapped;
  bool headMajor = description.layout == Layout::HeadMajor || (gapped && gap % 2 == 0);
  int64_t width = traits.headSize;
  int64_t headSlots = heads + (gapped ? gap : 0);
  int64_t rowSlots = roundUp(rows, tile) + (gapped ? 37 * gap : 0);
  Tensor shape{.batchStride = headSlots * rowSlots * width,
               .headStride = headMajor ? rowSlots * width : width,
               .rowStride = headMajor ? width : headSlots * width,
               .batches = description.batches,
               .heads = heads,
               .rows = rows,
               .features = traits.headSize,
               .bfloat = traits.bfloat};
  return {shape, shape.batchStride * shape.batches};
}

void Problem::fill(uint64_t seed) const {
  Data data = description.data;
  float deviation = data == Data::LargeLogits ? 6 : 1;
  float outliers = data == Data::Outliers ? 0.001f : 0;
  RowRanges queries{};
  std::ranges::fill(queries.end, description.queries);
  constexpr uint64_t seedStep = uint64_t{1} << 32;
  fillTiles({q.tensor, queries, seed, deviation, deviation, outliers}, traits.tileRows);
  fillTiles({k.tensor, keys, seed + seedStep, data == Data::FallingLogits ? 16 : deviation,
             data == Data::RisingLogits ? 16 : deviation, outliers},
            traits.tileKeys);
  fillTiles({v.tensor, keys, seed + 2 * seedStep, 1, 1, outliers}, traits.tileKeys);
}

Outputs Problem::newOutputs() const {
  int64_t rows = int64_t{description.batches} * description.heads * description.queries;
  return {allocate(description.heads, description.queries, traits.tileRows, 4),
          Buffer((rows + 2 * guardRows) * sizeof(float))};
}

Launch Problem::launch(const Tensor &queries, const Results &results) const {
  const Case &c = description;
  const Tensor &o = results.output;
  Launch launch{.grid = {unsigned(roundUp(c.queries, traits.tileRows) / traits.tileRows),
                         unsigned(c.batches), unsigned(c.heads)},
                .threads = unsigned(traits.threads),
                .sharedBytes = traits.sharedBytes()};

  // The fields of FlashAttention 2.8's Flash_fwd_params.
  put(launch, 0, queries.address, k.tensor.address, v.tensor.address);
  put(launch, 24, queries.batchStride, k.tensor.batchStride, v.tensor.batchStride);
  put(launch, 48, queries.rowStride, k.tensor.rowStride, v.tensor.rowStride);
  put(launch, 72, queries.headStride, k.tensor.headStride, v.tensor.headStride);
  put(launch, 96, c.heads, c.keyHeads, c.heads / c.keyHeads);
  put(launch, 112, o.address);
  put(launch, 128, o.batchStride, o.rowStride, o.headStride);
  put(launch, 160, results.logSumExp);
  put(launch, 176, c.batches, c.queries, c.keys, 0, traits.headSize, roundUp(c.queries, 128),
      roundUp(c.keys, 128), traits.headSize);
  put(launch, 216, scale, float(scale * std::numbers::log2e));
  put(launch, 240, firstKeys ? firstKeys->address : 0, keyEnds ? keyEnds->address : 0);
  put(launch, 372, 1.0f, uint8_t{255});         // no dropout
  put(launch, 380, 1.0f, scale);                // nor its scaling
  put(launch, 388, -1, traits.causal ? 0 : -1); // the window
  put(launch, 442, true);                       // key lengths are cumulative
  if (c.order != LogSumExpOrder::BatchHeadRow) {
    put(launch, 212, c.batches * c.queries);
    put(launch, 464, true, c.order == LogSumExpOrder::HeadRowBatch);
  }
  return launch;
}

} // namespace resass::gpu
