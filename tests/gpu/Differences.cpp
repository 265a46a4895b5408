#include "tests/gpu/Differences.h"

#include "runtime/resass.h"

#include <bit>
#include <cmath>
#include <format>
#include <map>
#include <set>

namespace resass::gpu {
namespace {

struct Position {
  int batch, head, row;
};

/// Gives the position of a buffer's group, or nothing for one in a guard band or a gap.
using Locator = std::function<std::optional<Position>(int64_t)>;

std::optional<Position> locateRow(const Tensor &tensor, int64_t group) {
  int64_t offset = (group - guardRows) * tensor.features;
  if (offset < 0)
    return std::nullopt;
  int64_t inner = offset % tensor.batchStride;
  bool headMajor = tensor.headStride > tensor.rowStride;
  Position position{int(offset / tensor.batchStride),
                    int((headMajor ? inner : inner % tensor.rowStride) / tensor.headStride),
                    int((headMajor ? inner % tensor.headStride : inner) / tensor.rowStride)};
  if (position.batch >= tensor.batches || position.head >= tensor.heads ||
      position.row >= tensor.rows)
    return std::nullopt;
  return position;
}

/// Such as "0-63, 128".
std::string asRanges(const std::set<int> &numbers) {
  constexpr size_t maxLength = 50;
  std::string text;
  for (auto next = numbers.begin(); next != numbers.end();) {
    if (text.size() > maxLength)
      return text + ", ...";
    int first = *next, last = *next;
    for (++next; next != numbers.end() && *next == last + 1; ++next)
      ++last;
    text += std::format("{}{}", text.empty() ? "" : ", ", first);
    if (last != first)
      text += std::format("-{}", last);
  }
  return text;
}

float halfValue(uint16_t bits) {
  int exponent = bits >> 10 & 31, fraction = bits & 1023;
  float magnitude = exponent == 31  ? (fraction ? NAN : INFINITY)
                    : exponent == 0 ? std::ldexp(float(fraction), -24)
                                    : std::ldexp(float(fraction + 1024), exponent - 25);
  return bits >> 15 ? -magnitude : magnitude;
}

std::vector<float> readGroup(const Buffer &buffer, const CompareArguments &how, int64_t group) {
  if (how.type == CompareArguments::Float)
    return buffer.read<float>(group * how.width, how.width);
  std::vector<float> values;
  for (uint16_t bits : buffer.read<uint16_t>(group * how.width, how.width))
    values.push_back(how.type == CompareArguments::Half ? halfValue(bits)
                                                        : std::bit_cast<float>(bits << 16));
  return values;
}

std::string describeGroup(const std::vector<float> &expected, const std::vector<float> &actual,
                          float tolerance) {
  double squaredNorm = 0;
  for (float value : expected)
    squaredNorm += std::isfinite(value) ? value * value : 0;
  std::set<int> features;
  for (size_t i = 0; i < expected.size(); ++i)
    if (!(std::abs(actual[i] - expected[i]) <= tolerance * std::sqrt(squaredNorm / actual.size())))
      features.insert(i);
  std::string text = expected.size() > 1 ? "features " + asRanges(features) : "";
  size_t first = features.empty() ? 0 : *features.begin();
  for (const auto &[name, values] : {std::pair("original", &expected), {"converted", &actual}}) {
    text += std::format("\n        {:9}", name);
    for (size_t i = first; i < std::min(first + 8, values->size()); ++i)
      text += std::format(" {:10.5g}", (*values)[i]);
  }
  return text;
}

std::string compareBuffers(const char *name, const Buffer &expected, const Buffer &actual,
                           CompareArguments how, const Locator &locate) {
  constexpr unsigned threads = 128;
  how.groups = expected.bytes / how.width / (how.type == CompareArguments::Float ? 4 : 2);
  Buffer device(how.groups);
  how.expected = expected.address;
  how.actual = actual.address;
  how.differences = device.address;
  launchTestKernel("compareGroups", {unsigned(how.groups / threads + 1), 1, 1}, threads, &how);
  std::vector<Difference> differences = device.read<Difference>(0, how.groups);

  std::map<Difference, int64_t> counts;
  std::set<int> batches, heads, rows;
  std::optional<int64_t> first;
  int64_t outside = 0;
  for (int64_t group = 0; group < how.groups; ++group) {
    if (differences[group] == Same)
      continue;
    first = first.value_or(group);
    ++counts[differences[group]];
    if (std::optional<Position> position = locate(group)) {
      batches.insert(position->batch);
      heads.insert(position->head);
      rows.insert(position->row);
    } else {
      ++outside;
    }
  }
  if (!first)
    return "";

  std::string text = std::format(
      "    {} rows: {} too far from the original's, {} differ in NaN or infinity, {} unwritten, {} "
      "written by the converted kernel only; {} of them lie outside the tensor\n",
      name, counts[TooFar], counts[NotFinite], counts[Unwritten], counts[Overwritten], outside);
  if (!rows.empty())
    text += std::format("      batches {}; heads {}; rows {}\n", asRanges(batches), asRanges(heads),
                        asRanges(rows));
  std::optional<Position> at = locate(*first);
  text +=
      at ? std::format("      first at batch {}, head {}, row {}: ", at->batch, at->head, at->row)
         : std::format("      first {} rows from the tensor's start: ", *first - guardRows);
  return text +
         describeGroup(readGroup(expected, how, *first), readGroup(actual, how, *first),
                       how.relative) +
         "\n";
}

} // namespace

std::string describeDifferences(const Outputs &expected, const Outputs &actual) {
  const Tensor &tensor = expected.output.tensor;
  // Each kernel's rounding moves a row by about one unit in the last place. Leaving out one of the
  // 256 key tiles of the longest case moves it by 6%.
  ResassElement element = tensor.bfloat ? RESASS_BF16 : RESASS_F16;
  CompareArguments rows{.width = tensor.features,
                        .type = tensor.bfloat ? CompareArguments::BFloat : CompareArguments::Half,
                        .relative = float(resass_row_limit(element, 1, 0)),
                        .absolute = float(resass_row_limit(element, 0, tensor.features))};
  CompareArguments sums{.width = 1,
                        .type = CompareArguments::Float,
                        .absolute = float(resass_logsum_limit(RESASS_F32, 0, 0))};
  Tensor dense = tensor;
  dense.features = dense.rowStride = 1;
  dense.headStride = tensor.rows;
  dense.batchStride = int64_t{tensor.rows} * tensor.heads;
  return compareBuffers("output", expected.output.buffer, actual.output.buffer, rows,
                        [&](int64_t group) { return locateRow(tensor, group); }) +
         compareBuffers("log-sum-exp", expected.logSumExp, actual.logSumExp, sums,
                        [&](int64_t group) { return locateRow(dense, group); });
}

} // namespace resass::gpu
