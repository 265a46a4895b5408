#include "runtime/exec/interposer/Check.h"

#include <cmath>

using namespace resass;
using namespace resass::exec;
using sidecar::ElementType;

double exec::elementAt(ElementType type, Bytes row, size_t column) {
  size_t offset = column * sidecar::elementBytes(type);
  switch (type) {
  case ElementType::F16:
    return load<_Float16>(row, offset, "an element");
  case ElementType::BF16:
    return std::bit_cast<float>(load<uint16_t>(row, offset, "an element") * 0x10000U);
  case ElementType::F32:
    return load<float>(row, offset, "an element");
  case ElementType::U8:
    return load<uint8_t>(row, offset, "an element");
  default:
    return load<double>(row, offset, "an element");
  }
}

ResassElement exec::precisionOf(ElementType type) {
  return type == ElementType::F16    ? RESASS_F16
         : type == ElementType::BF16 ? RESASS_BF16
                                     : RESASS_F32;
}

Distance::Distance(ElementType type, Bytes expected, Bytes actual) {
  double largest = 0;
  for (size_t column = 0; column < expected.size() / sidecar::elementBytes(type); ++column) {
    double one = elementAt(type, expected, column), other = elementAt(type, actual, column);
    bool isFinite = std::isfinite(one) && std::isfinite(other);
    bool isSame = one == other || (std::isnan(one) && std::isnan(other));
    double gap = isSame ? 0 : isFinite ? std::abs(one - other) : INFINITY;
    norm += isFinite ? one * one : 0;
    error += gap * gap;
    if (gap > largest)
      std::tie(largest, worst) = std::pair(gap, column);
  }
  norm = std::sqrt(norm);
  error = std::sqrt(error);
}

void CheckedLaunch::run(std::span<const uint8_t> params) const {
  // The conversion goes first, in case the original overwrites an input.
  ResassLaunch redirected = launch;
  redirected.params = params.data();
  if (converted.launch(redirected, std::nullopt) != RESASS_OK)
    throw InputError(resass_last_error());
  runtime::checkDriverCall(original.runOriginal(), "the original's launch");
}

bool Checker::claim(const ResassLaunch &launch, uint64_t shape, unsigned limit) {
  using Kind = sidecar::Argument::Kind;
  std::string key(reinterpret_cast<const char *>(launch.grid), sizeof launch.grid);
  std::string_view params(static_cast<const char *>(launch.params), launch.paramBytes);
  if (const auto *arguments = std::get_if<sidecar::Arguments>(&outputs)) {
    for (const sidecar::Argument &argument : arguments->parameters)
      if (argument.kind == Kind::Integer || argument.kind == Kind::Stride)
        key += params.substr(argument.offset, argument.bytes);
  } else {
    key += std::to_string(shape);
  }
  std::lock_guard lock(mutex);
  return claims[key]++ < limit;
}

std::optional<std::string> Checker::compare(const CheckedLaunch &both) const {
  OutsideCapture outside;
  const auto *arguments = std::get_if<sidecar::Arguments>(&outputs);
  return arguments ? compareRows(*arguments, both)
                   : compareAllocations(std::get<sidecar::Outputs>(outputs), both);
}
