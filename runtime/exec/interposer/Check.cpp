#include "runtime/exec/interposer/Check.h"

#include "runtime/exec/interposer/Footprint.h"

#include <algorithm>
#include <cinttypes>
#include <cmath>

using namespace resass;
using namespace resass::exec;
using sidecar::ElementType;

namespace {

/// In every float type this is a NaN that no arithmetic produces.
constexpr uint8_t poisonByte = 0xff;

/// Stands in for the memory behind one of the kernel's pointers.
struct Shadow {
  Shadow() = default;
  Shadow(const Shadow &) = delete;
  ~Shadow() {
    if (address)
      release(address, stream);
  }

  /// The copy is aligned as the program's memory is, and has poison on either side.
  void allocate(CUstream on) {
    constexpr uint64_t margin = 1 << 16, alignment = 256;
    origin = first / alignment * alignment - margin;
    bytes = end + margin - origin;
    RESASS_DRIVER_CALL(cuMemAllocAsync, &address, bytes, stream = on);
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
  decltype(&cuMemFreeAsync) release = RESASS_DRIVER_FUNCTION(cuMemFreeAsync);
};

double elementAt(ElementType type, Bytes row, size_t column) {
  size_t offset = column * sidecar::elementBytes(type);
  switch (type) {
  case ElementType::F16:
    return load<_Float16>(row, offset, "an element");
  case ElementType::BF16:
    return std::bit_cast<float>(load<uint16_t>(row, offset, "an element") * 0x10000U);
  case ElementType::F32:
    return load<float>(row, offset, "an element");
  default:
    return load<double>(row, offset, "an element");
  }
}

/// The column that differs most, if the rows are further apart in L2 norm than rounding explains.
std::optional<size_t> compareRow(const WrittenRows &item, Bytes expected, Bytes actual) {
  ElementType type = item.view->type;
  double norm = 0, error = 0, largest = 0;
  size_t worst = 0;
  for (size_t column = 0; column < item.columns; ++column) {
    double one = elementAt(type, expected, column), other = elementAt(type, actual, column);
    if (!std::isfinite(one) || !std::isfinite(other)) {
      if (one != other && !(std::isnan(one) && std::isnan(other)))
        return column;
      continue;
    }
    norm += one * one;
    error += (one - other) * (one - other);
    if (std::abs(one - other) > largest)
      std::tie(largest, worst) = std::pair(std::abs(one - other), column);
  }
  ResassElement element = type == ElementType::F16    ? RESASS_F16
                          : type == ElementType::BF16 ? RESASS_BF16
                                                      : RESASS_F32;
  double limit = item.view->width == 1 ? resass_logsum_limit(element, std::sqrt(norm), 0)
                                       : resass_row_limit(element, std::sqrt(norm), item.columns);
  return std::sqrt(error) > limit ? std::optional(worst) : std::nullopt;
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

bool Checker::claim(const ResassLaunch &launch, unsigned limit) {
  using Kind = sidecar::Argument::Kind;
  std::string shape(reinterpret_cast<const char *>(launch.grid), sizeof launch.grid);
  std::string_view params(static_cast<const char *>(launch.params), launch.paramBytes);
  for (const sidecar::Argument &argument : arguments.parameters)
    if (argument.kind == Kind::Integer || argument.kind == Kind::Stride)
      shape += params.substr(argument.offset, argument.bytes);
  std::lock_guard lock(mutex);
  return claims[shape]++ < limit;
}

std::optional<std::string> Checker::compare(const ResassKernel &converted,
                                            const ResassLaunch &launch, Launch &original) const {
  OutsideCapture outside;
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

  // The conversion goes first, in case the original overwrites an input.
  ResassLaunch redirected = launch;
  redirected.params = params.data();
  if (converted.launch(redirected, std::nullopt) != RESASS_OK)
    throw InputError(resass_last_error());
  runtime::checkDriverCall(original.runOriginal(), "the original's launch");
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
