#include "verify/cases/ReadParameter.h"

#include <charconv>

namespace resass::cases {
namespace {

using json::Field;

std::optional<uint64_t> parseHex(std::string_view digits) {
  uint64_t value = 0;
  auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, 16);
  return error == std::errc() && end == digits.end() ? std::optional(value) : std::nullopt;
}

Scalar readScalar(const Field &field, ElementType type) {
  const json::Json &value = field.json;
  uint64_t allBits = ~0ULL >> (64 - 8 * elementBytes(type));
  std::string outOfRange = "does not fit " + std::string(typeName(type));
  if (value.is_string() && field.text().starts_with("0x")) {
    std::optional<uint64_t> bits = parseHex(field.text().substr(2));
    field.require(bits && *bits <= allBits, outOfRange);
    return {type, *bits};
  }
  if (isFloat(type)) {
    if (value == "inf" || value == "-inf" || value == "nan")
      return {type, floatBits(type, std::stod(field.text()))};
    field.require(value.is_number(), R"(is not a number, "inf", "-inf", "nan" or "0x" and bits)");
    uint64_t bits = floatBits(type, value.get<double>());
    field.require(std::isfinite(elementValue(type, bits)), outOfRange);
    return {type, bits};
  }
  if (value.is_boolean())
    return {type, field.flag()};
  field.require(value.is_number_integer(), R"(is not an integer or "0x" and bits)");
  auto bits = value.get<uint64_t>();
  uint64_t highest = isSignedInteger(type) ? allBits / 2 : allBits;
  field.require(value.is_number_unsigned() || bits == 0 ? bits <= highest
                                                        : isSignedInteger(type) && ~bits <= highest,
                outOfRange);
  return {type, bits & allBits};
}

Contents readRawBytes(const Field &field) {
  std::string digits = field.text();
  std::erase(digits, ' ');
  Contents bytes;
  for (size_t index = 0; index < digits.size(); index += 2) {
    std::optional<uint64_t> byte = parseHex(digits.substr(index, 2));
    field.require(byte && digits.size() % 2 == 0, "is not pairs of hexadecimal digits");
    bytes.push_back(*byte);
  }
  return bytes;
}

Pointer readPointer(const Field &field, const std::vector<Buffer> &buffers) {
  Field target = field["pointer"];
  Pointer pointer;
  uint64_t size = 0;
  if (!target.json.is_null()) {
    auto buffer = std::ranges::find(buffers, target.text(), &Buffer::name);
    target.require(buffer != buffers.end(), "names no buffer: '" + target.text() + "'");
    pointer.buffer = buffer - buffers.begin();
    size = buffer->bytes();
  }
  if (std::optional<Field> offset = field.find("plus_bytes")) {
    offset->require(offset->wideNumber() <= size, "lies past the end of the buffer");
    pointer.byteOffset = offset->wideNumber();
  }
  return pointer;
}

} // namespace

Parameter readParameter(const Field &field, const std::vector<Buffer> &buffers) {
  field.require(field.json.is_object(), R"(is not an object such as {"i32": 7})");
  std::vector<std::string> kinds;
  for (const auto &item : field.json.items())
    if (item.key() != "name" && item.key() != "offset" && item.key() != "plus_bytes")
      kinds.push_back(item.key());
  for (const std::string &kind : kinds)
    field.require(kind == "pointer" || kind == "bytes" || typeNamed(kind),
                  "has the unknown field '" + kind + "'");
  field.require(kinds.size() == 1, "does not have exactly one value");
  const std::string &kind = kinds.front();

  Parameter parameter{.name = field.optionalText("name")};
  if (std::optional<Field> offset = field.find("offset"))
    parameter.offset = offset->number();
  if (kind == "pointer") {
    parameter.value = readPointer(field, buffers);
    return parameter;
  }
  field.allowOnly({"name", "offset", kind});
  if (kind == "bytes")
    parameter.value = readRawBytes(field[kind]);
  else
    parameter.value = readScalar(field[kind], *typeNamed(kind));
  return parameter;
}

} // namespace resass::cases
