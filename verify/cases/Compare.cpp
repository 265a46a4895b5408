#include "verify/cases/Compare.h"

#include <cmath>
#include <cstdio>

namespace resass::cases {
namespace {

bool withinTolerance(ElementType type, uint64_t firstBits, uint64_t secondBits,
                     const Tolerance &tolerance) {
  uint64_t poison = ~0ULL >> (64 - 8 * elementBytes(type));
  if (isFloat(type) && (firstBits == poison || secondBits == poison))
    return false;
  double first = elementValue(type, firstBits), second = elementValue(type, secondBits);
  if (tolerance.isFiniteOnly && !std::isfinite(first))
    return true;
  if (!std::isfinite(first) || !std::isfinite(second))
    return std::isnan(first) && std::isnan(second);
  return std::abs(first - second) <= tolerance.absolute + tolerance.relative * std::abs(first);
}

std::optional<Difference> compareBuffer(const Case &launch, size_t index, const Contents &first,
                                        const Contents &second, bool isExact = false) {
  const Buffer &buffer = launch.buffers[index];
  if (first.size() != buffer.bytes() || second.size() != buffer.bytes())
    throw std::logic_error("a result for '" + buffer.name + "' has the wrong size");
  if (first == second)
    return std::nullopt;
  std::optional<Difference> difference;
  unsigned width = elementBytes(buffer.type);
  for (uint64_t element = 0; element * width < first.size(); ++element) {
    uint64_t a = 0, b = 0;
    std::memcpy(&a, &first[element * width], width);
    std::memcpy(&b, &second[element * width], width);
    if (a == b ||
        (!isExact && buffer.tolerance && withinTolerance(buffer.type, a, b, *buffer.tolerance)))
      continue;
    if (!difference)
      difference = {index, element, a, b};
    ++difference->count;
    difference->largest = std::fmax(
        difference->largest, std::abs(elementValue(buffer.type, a) - elementValue(buffer.type, b)));
  }
  return difference;
}

} // namespace

Results initialContents(const Case &launch) {
  Results results;
  for (const Buffer &buffer : launch.buffers)
    results.push_back(buffer.initialContents());
  return results;
}

std::optional<Difference> compareResults(const Case &launch, const Results &first,
                                         const Results &second, bool isExact) {
  for (size_t index = 0; index < launch.buffers.size(); ++index)
    if (launch.buffers[index].role != Buffer::Role::Scratch)
      if (auto difference =
              compareBuffer(launch, index, first.at(index), second.at(index), isExact))
        return difference;
  return std::nullopt;
}

std::optional<Difference> compareWithExpected(const Case &launch, const Results &results) {
  for (size_t index = 0; index < launch.buffers.size(); ++index)
    if (const auto &expected = launch.buffers[index].expected)
      if (auto difference = compareBuffer(launch, index, *expected, results.at(index)))
        return difference;
  return std::nullopt;
}

std::optional<Difference> findChangedInput(const Case &launch, const Results &before,
                                           const Results &after) {
  for (size_t index = 0; index < launch.buffers.size(); ++index)
    if (launch.buffers[index].role == Buffer::Role::Input)
      if (auto difference = compareBuffer(launch, index, before.at(index), after.at(index)))
        return difference;
  return std::nullopt;
}

std::string elementName(const Buffer &buffer, uint64_t element) {
  Shape position(buffer.shape.size());
  for (size_t axis = position.size(); axis-- > 0; element /= buffer.shape[axis])
    position[axis] = element % buffer.shape[axis];
  return buffer.name + "[" + listText(position) + "]";
}

std::string describe(const Case &launch, const Difference &difference, std::string_view firstName,
                     std::string_view secondName) {
  const Buffer &buffer = launch.buffers[difference.buffer];
  std::string text =
      elementName(buffer, difference.element) + ": " + std::string(firstName) + " " +
      elementText(buffer.type, difference.firstBits) + ", " + std::string(secondName) + " " +
      elementText(buffer.type, difference.secondBits) + "; " + std::to_string(difference.count) +
      " of " + std::to_string(buffer.bytes() / elementBytes(buffer.type)) + " elements differ";
  std::array<char, 48> largest{};
  if (difference.largest > 0)
    std::snprintf(largest.data(), largest.size(), ", by up to %.3g", difference.largest);
  return text + largest.data();
}

} // namespace resass::cases
