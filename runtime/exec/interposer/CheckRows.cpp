#include "runtime/exec/interposer/Check.h"

#include "runtime/exec/interposer/Footprint.h"

#include <algorithm>
#include <cinttypes>

using namespace resass;
using namespace resass::exec;

namespace {

/// In every float type this is a NaN that no arithmetic produces.
constexpr uint8_t poisonByte = 0xff;

/// Stands in for the memory behind one of the kernel's pointers.
struct Shadow {
  /// The copy is aligned as the program's memory is, and has poison on either side.
  void allocate(CUstream on) {
    constexpr uint64_t margin = 1 << 16, alignment = 256;
    origin = first / alignment * alignment - margin;
    bytes = end + margin - origin;
    address = memory.emplace(bytes, stream = on).address;
    RESASS_DRIVER_CALL(cuMemsetD8Async, address, poisonByte, bytes, stream);
  }

  void fetch() {
    expected.resize(end - first);
    actual.resize(bytes);
    copyToHost(expected.data(), first, expected.size(), stream);
    copyToHost(actual.data(), address, bytes, stream);
  }

  /// The program's addresses: of what is written, and of the copy's first byte.
  uint64_t first = UINT64_MAX, end = 0, origin = 0;
  CUdeviceptr address = 0;
  size_t bytes = 0;
  CUstream stream = nullptr;
  std::vector<uint8_t> expected, actual;
  std::optional<Scratch> memory;
};

/// The column that differs most, if the rows are further apart than rounding explains.
std::optional<size_t> compareRow(const WrittenRows &item, Bytes expected, Bytes actual) {
  Distance distance(item.view->type, expected, actual);
  ResassElement element = precisionOf(item.view->type);
  double limit = item.view->width == 1 ? resass_logsum_limit(element, distance.norm, 0)
                                       : resass_row_limit(element, distance.norm, item.columns);
  return distance.error > limit ? std::optional(distance.worst) : std::nullopt;
}

std::optional<std::string> compareItem(const WrittenRows &item, const Shadow &shadow) {
  for (uint64_t row = 0; row < item.rows; ++row) {
    uint64_t address = item.start + row * item.stride;
    Bytes expected = slice(shadow.expected, address - shadow.first, item.rowBytes(), "a row");
    Bytes actual = slice(shadow.actual, address - shadow.origin, item.rowBytes(), "a row");
    std::optional<size_t> column = compareRow(item, expected, actual);
    if (!column)
      continue;
    std::array<char, 256> text{};
    std::snprintf(text.data(), text.size(),
                  "the output at p%u has %g in place of %g, in row %" PRIu64
                  " and column %zu of block (%u, %u, %u)",
                  item.view->pointer, elementAt(item.view->type, actual, *column),
                  elementAt(item.view->type, expected, *column), row, *column, item.block[0],
                  item.block[1], item.block[2]);
    return text.data();
  }
  return std::nullopt;
}

} // namespace

std::optional<std::string> exec::compareRows(const sidecar::Arguments &arguments,
                                             const CheckedLaunch &both) {
  const ResassLaunch &launch = both.launch;
  std::vector<WrittenRows> written = findWrittenRows(arguments, launch);
  std::map<uint32_t, Shadow> shadows;
  for (const WrittenRows &item : written) {
    Shadow &shadow = shadows[item.view->pointer];
    shadow.first = std::min(shadow.first, item.start);
    shadow.end = std::max(shadow.end, item.end());
  }
  const auto *given = static_cast<const uint8_t *>(launch.params);
  std::vector<uint8_t> params(given, given + launch.paramBytes);
  for (auto &[pointer, shadow] : shadows) {
    shadow.allocate(launch.stream);
    uint64_t moved = load<uint64_t>(params, pointer, "a pointer") - shadow.origin + shadow.address;
    store(params, pointer, moved, "a pointer");
  }
  both.run(params);
  for (auto &[pointer, shadow] : shadows)
    shadow.fetch();

  for (const WrittenRows &item : written)
    if (auto difference = compareItem(item, shadows.at(item.view->pointer)))
      return difference;
  for (const WrittenRows &item : written) {
    Shadow &shadow = shadows.at(item.view->pointer);
    for (uint64_t row = 0; row < item.rows; ++row)
      std::memset(&shadow.actual[item.start + row * item.stride - shadow.origin], poisonByte,
                  item.rowBytes());
  }
  for (const auto &[pointer, shadow] : shadows)
    if (std::ranges::any_of(shadow.actual, [](uint8_t byte) { return byte != poisonByte; }))
      return "it writes beside the output at p" + std::to_string(pointer);
  return std::nullopt;
}
