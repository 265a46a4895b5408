#include "tests/gpu/Cases.h"

#include <algorithm>
#include <format>

namespace resass::gpu {
namespace {

Case gridCell(int batches, int heads, int length) {
  return {.name = std::format("b{}-h{}-s{}", batches, heads, length),
          .batches = batches,
          .heads = heads,
          .queries = length,
          .keys = length,
          .timed = true};
}

std::vector<Case> shortGrid() {
  std::vector<Case> cases;
  for (int length = 128; length <= 32768; length *= 2)
    for (int batches : {1, 2, 4})
      cases.push_back(gridCell(batches, 8, length));
  return cases;
}

std::vector<Case> longGrid(int headSize) {
  std::vector<Case> cases;
  for (int length : {1024, 4096, 16384})
    cases.push_back(gridCell(16384 / length, 2048 / headSize, length));
  return cases;
}

std::vector<Case> variety(bool causal) {
  using enum Layout;
  // Given no keys, the original without a mask reads the tile before the first.
  int fewestKeys = causal ? 0 : 256;
  return {
      {.name = "one-tile", .batches = 1, .heads = 1, .queries = 128, .keys = 128},
      {.name = "odd-tiles", .batches = 3, .heads = 5, .queries = 640, .keys = 640},
      {.name = "many-heads", .batches = 7, .heads = 61, .queries = 384, .keys = 384},
      {.name = "many-batches", .batches = 64, .heads = 3, .queries = 128, .keys = 256},
      {.name = "long-odd", .batches = 1, .heads = 3, .queries = 12416, .keys = 12416},
      {.name = "grouped-3", .heads = 12, .keyHeads = 4, .queries = 896, .keys = 896},
      {.name = "grouped-all", .heads = 16, .keyHeads = 1, .queries = 2048, .keys = 2048},
      {.name = "scale-small", .scale = 0.01f},
      {.name = "scale-one", .scale = 1.0f},
      {.name = "more-keys", .queries = 256, .keys = 1664},
      {.name = "one-row-tile", .queries = 128, .keys = 16384},
      {.name = "more-queries", .queries = 1408, .keys = 384},
      {.name = "one-key-tile", .heads = 16, .queries = 4096, .keys = 128},
      {.name = "head-major", .queries = 1152, .keys = 1152, .layout = HeadMajor},
      {.name = "head-major-grouped", .heads = 6, .keyHeads = 2, .keys = 768, .layout = HeadMajor},
      {.name = "gapped", .heads = 6, .keyHeads = 3, .queries = 640, .keys = 896, .layout = Gapped},
      {.name = "large-logits", .queries = 2048, .keys = 2048, .data = Data::LargeLogits},
      {.name = "outliers", .queries = 2048, .keys = 2048, .data = Data::Outliers},
      {.name = "rising-logits", .queries = 2048, .keys = 2048, .data = Data::RisingLogits},
      {.name = "falling-logits", .queries = 2048, .keys = 2048, .data = Data::FallingLogits},
      {.name = "device-lengths",
       .batches = 4,
       .keys = 1024,
       .keyEnds = {1024, 128, fewestKeys, 640}},
      {.name = "device-lengths-long",
       .batches = 3,
       .heads = 16,
       .queries = 2048,
       .keys = 4096,
       .layout = HeadMajor,
       .keyEnds = {384, 4096, 2176}},
      {.name = "left-padding",
       .batches = 3,
       .keys = 1024,
       .firstKeys = {128, 0, 384},
       .keyEnds = {1024, 640, 768}},
      {.name = "graph", .heads = 9, .queries = 2048, .keys = 2048, .submission = Submission::Graph},
      {.name = "streams",
       .queries = 1024,
       .keys = 4096,
       .submission = Submission::ConcurrentStreams},
      {.name = "chained", .queries = 1024, .keys = 4096, .submission = Submission::Chained},
      {.name = "ragged-keys", .keys = 700, .unusual = true},
      {.name = "ragged-queries", .queries = 300, .unusual = true},
      {.name = "ragged-device-lengths",
       .batches = 3,
       .keys = 1024,
       .firstKeys = {0, 7, 100},
       .keyEnds = {1, 500, 777},
       .unusual = true},
      {.name = "lse-head-first", .order = LogSumExpOrder::HeadBatchRow, .unusual = true},
      {.name = "lse-batch-last", .order = LogSumExpOrder::HeadRowBatch, .unusual = true},
  };
}

std::vector<Case> named(std::vector<Case> cases, std::initializer_list<std::string_view> names) {
  std::erase_if(cases, [&](const Case &c) { return std::ranges::count(names, c.name) == 0; });
  return cases;
}

std::vector<Case> joined(std::vector<Case> first, const std::vector<Case> &second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

} // namespace

const std::vector<std::string> &suiteNames() {
  static const std::vector<std::string> names{"full", "quick", "short", "long", "variety", "small"};
  return names;
}

std::vector<Case> suiteCases(const std::string &suite, const KernelTraits &traits) {
  if (suite == "short")
    return shortGrid();
  if (suite == "long")
    return longGrid(traits.headSize);
  if (suite == "variety")
    return variety(traits.causal);
  if (suite == "full")
    return joined(variety(traits.causal), shortGrid());
  // For compute-sanitizer. "many-heads" has more tiles than a GPU has multiprocessors.
  std::vector<Case> small = named(variety(traits.causal),
                                  {"one-tile", "many-heads", "more-keys", "more-queries", "gapped",
                                   "scale-one", "device-lengths", "ragged-device-lengths"});
  if (suite == "small")
    return small;
  return joined(small, named(shortGrid(), {"b1-h8-s128", "b2-h8-s512", "b1-h8-s2048", "b4-h8-s2048",
                                           "b1-h8-s8192", "b4-h8-s16384"}));
}

} // namespace resass::gpu
