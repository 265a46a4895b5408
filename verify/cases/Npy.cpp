// NumPy's .npy files: a magic string, a Python dictionary as text, and the elements.

#include "verify/cases/Array.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace resass::cases {
namespace {

constexpr std::string_view npyMagic = "\x93NUMPY";
constexpr auto npyCodes = std::to_array<std::string_view>(
    {"i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "V2", "f4", "f8"});

[[noreturn]] void failOnHeader() { throw InputError("its .npy header is malformed"); }

std::string_view skipBlanks(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t"), text.size()));
}

/// The header from the value of `key` on.
std::string_view headerValue(std::string_view header, std::string_view key) {
  size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos)
    failOnHeader();
  return skipBlanks(header.substr(colon + 1));
}

Shape parseShape(std::string_view text) {
  if (!text.starts_with('('))
    failOnHeader();
  Shape shape;
  for (text = skipBlanks(text.substr(1)); !text.starts_with(')');) {
    auto [end, error] = std::from_chars(text.begin(), text.end(), shape.emplace_back());
    if (error != std::errc())
      failOnHeader();
    text = skipBlanks({end, text.end()});
    if (text.starts_with(','))
      text = skipBlanks(text.substr(1));
  }
  return shape;
}

/// Puts elements whose first index varies fastest into row-major order.
Contents fromColumnMajor(Bytes source, const Shape &shape, unsigned width) {
  Contents target(source.size());
  for (uint64_t element = 0; element * width < source.size(); ++element) {
    uint64_t rest = element, position = 0;
    for (uint64_t size : shape) {
      position = position * size + rest % size;
      rest /= size;
    }
    std::memcpy(&target[position * width], &source[element * width], width);
  }
  return target;
}

} // namespace

Array fromNpy(Bytes file) {
  if (!asText(file).starts_with(npyMagic))
    throw InputError("it is not a .npy file");
  const char *what = "the .npy header";
  auto version = load<uint8_t>(file, 6, what);
  if (version < 1 || version > 3)
    throw InputError("it has .npy version " + std::to_string(version) + ", and 1 to 3 are known");
  size_t start = version == 1 ? 10 : 12;
  size_t length = version == 1 ? load<uint16_t>(file, 8, what) : load<uint32_t>(file, 8, what);
  std::string_view header = asText(slice(file, start, length, what));

  std::string_view quoted = headerValue(header, "descr");
  if (quoted.size() < 2 || (quoted[0] != '\'' && quoted[0] != '"'))
    throw InputError("its elements are records, not numbers");
  std::string_view code = quoted.substr(2, quoted.find(quoted[0], 1) - 2);
  const auto *found = std::ranges::find(npyCodes, code == "b1" || code == "V1" ? "u1" : code);
  if (found == npyCodes.end())
    throw InputError("its element type '" + std::string(code.substr(0, 16)) +
                     "' is no integer or float of up to 64 bits");

  Array array{static_cast<ElementType>(found - npyCodes.begin()),
              parseShape(headerValue(header, "shape"))};
  Bytes data = file.subspan(start + length);
  if (uint64_t wanted = arrayBytes(array.type, array.shape); data.size() != wanted)
    throw InputError("it holds " + std::to_string(data.size()) +
                     " bytes of elements, and its shape needs " + std::to_string(wanted));
  unsigned width = elementBytes(array.type);
  array.contents = headerValue(header, "fortran_order").starts_with("True")
                       ? fromColumnMajor(data, array.shape, width)
                       : Contents(data.begin(), data.end());
  if (quoted[1] == '>')
    for (auto element = array.contents.begin(); element != array.contents.end(); element += width)
      std::reverse(element, element + width);
  return array;
}

Contents toNpy(ElementType type, const Shape &shape, Bytes contents) {
  std::string code(type == ElementType::BF16 ? "u2" : npyCodes[static_cast<size_t>(type)]);
  std::string text = std::string(npyMagic) + std::string{1, 0, 0, 0} + "{'descr': '" +
                     (elementBytes(type) == 1 ? "|" : "<") + code +
                     "', 'fortran_order': False, 'shape': (" + listText(shape) +
                     (shape.size() == 1 ? "," : "") + "), }";
  text.append(63 - text.size() % 64, ' ').push_back('\n');
  Contents file(text.size() + contents.size());
  std::ranges::copy(contents, std::ranges::copy(text, file.begin()).out);
  store<uint16_t>(file, 8, text.size() - 10, "the .npy header");
  return file;
}

} // namespace resass::cases
