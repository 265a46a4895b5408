// Lays a case's values out as a kernel's parameters.

#include "verify/cases/Case.h"

#include <algorithm>

namespace resass::cases {
namespace {

Contents bytesOfValue(const Parameter &parameter, std::span<const uint64_t> addresses) {
  if (const auto *raw = std::get_if<Contents>(&parameter.value))
    return *raw;
  Scalar scalar{ElementType::U64};
  if (const auto *pointer = std::get_if<Pointer>(&parameter.value))
    scalar.bits = pointer->buffer ? addresses[*pointer->buffer] + pointer->byteOffset : 0;
  else
    scalar = std::get<Scalar>(parameter.value);
  const auto *start = reinterpret_cast<const uint8_t *>(&scalar.bits);
  return {start, start + elementBytes(scalar.type)};
}

std::string describeSignature(const Function &kernel) {
  Shape sizes;
  for (const Function::Parameter &parameter : kernel.parameters)
    sizes.push_back(parameter.size);
  return sizes.empty() ? "; the kernel takes no parameters"
                       : "; the kernel's parameters have " + listText(sizes) + " bytes";
}

} // namespace

Contents packParameters(const Case &launch, const Function &kernel,
                        std::span<const uint64_t> addresses) {
  if (addresses.size() != launch.buffers.size())
    throw std::logic_error("each buffer needs an address");
  Contents packed(kernel.parameterBytes);
  std::vector<bool> given(packed.size());
  auto anyGiven = [&](uint64_t offset, uint64_t size) {
    for (uint64_t byte = offset; byte < std::min(offset + size, given.size()); ++byte)
      if (given[byte])
        return true;
    return false;
  };

  uint64_t end = 0;
  for (size_t index = 0; index < launch.parameters.size(); ++index) {
    const Parameter &parameter = launch.parameters[index];
    Contents bytes = bytesOfValue(parameter, addresses);
    bool raw = std::holds_alternative<Contents>(parameter.value);
    uint64_t alignment = raw ? 1 : bytes.size();
    uint64_t offset =
        parameter.offset ? *parameter.offset : (end + alignment - 1) / alignment * alignment;
    end = offset + bytes.size();
    auto require = [&](bool condition, const std::string &problem) {
      if (!condition)
        throw InputError("parameters[" + std::to_string(index) + "], at offset " +
                         std::to_string(offset) + ", " + problem);
    };
    auto holdsValue = [&](const Function::Parameter &declared) {
      return declared.offset <= offset && end <= uint64_t(declared.offset) + declared.size;
    };
    require(end <= packed.size(), "lies past the end" + describeSignature(kernel));
    require(raw || kernel.parameters.empty() || std::ranges::any_of(kernel.parameters, holdsValue),
            "is not within one parameter" + describeSignature(kernel));
    require(!anyGiven(offset, bytes.size()), "overlaps an earlier value");
    std::ranges::copy(bytes, packed.begin() + offset);
    std::fill_n(given.begin() + offset, bytes.size(), true);
  }

  // Offsets ask for zeros in the gaps. Without them, a gap is a value forgotten or too narrow.
  if (std::ranges::any_of(launch.parameters, [](const Parameter &each) { return !!each.offset; }))
    return packed;
  for (size_t index = 0; index < kernel.parameters.size(); ++index) {
    auto [offset, size] = kernel.parameters[index];
    if (!anyGiven(offset, size))
      throw InputError("the case gives no value for the kernel's parameter " +
                       std::to_string(index) + describeSignature(kernel));
  }
  return packed;
}

} // namespace resass::cases
