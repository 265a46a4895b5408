#include "diff/JsonWriter.h"

#include <charconv>
#include <utility>

using resass::diff::JsonWriter;

/// The length of the character beyond ASCII that `text` starts with, or 0 if it is malformed.
static size_t encodedLength(std::string_view text) {
  auto lead = static_cast<uint8_t>(text[0]);
  size_t length = lead < 0xc2 ? 0 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : lead < 0xf5 ? 4 : 0;
  if (length > text.size())
    return 0;
  // The second byte's range rules out long forms, surrogates and what lies past U+10FFFF.
  uint8_t low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  uint8_t high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  for (size_t i = 1; i < length; ++i, low = 0x80, high = 0xbf)
    if (static_cast<uint8_t>(text[i]) < low || static_cast<uint8_t>(text[i]) > high)
      return 0;
  return length;
}

void JsonWriter::separate() {
  if (std::exchange(followsKey, false) || depth == 0)
    return;
  bool wasFirst = std::exchange(isFirst, false);
  if (!wasFirst)
    out += ',';
  if (depth <= brokenDepth)
    (out += '\n').append(2 * size_t{depth}, ' ');
  else if (brokenDepth && !wasFirst)
    out += ' ';
}

void JsonWriter::literal(std::string_view spelling) {
  separate();
  out += spelling;
}

JsonWriter &JsonWriter::operator[](std::string_view key) {
  text(key);
  out += brokenDepth ? ": " : ":";
  followsKey = true;
  return *this;
}

void JsonWriter::text(std::string_view value) {
  literal("\"");
  for (size_t i = 0; i < value.size(); ++i) {
    auto byte = static_cast<uint8_t>(value[i]);
    if (byte == '"' || byte == '\\') {
      (out += '\\') += value[i];
    } else if (byte < ' ' || byte == 0x7f) {
      ((out += "\\u00") += "01234567"[byte >> 4]) += "0123456789abcdef"[byte & 15];
    } else if (byte < 0x80) {
      out += value[i];
    } else if (size_t length = encodedLength(value.substr(i))) {
      out += value.substr(i, length);
      i += length - 1;
    } else {
      out += "\\ufffd";
    }
  }
  out += '"';
}

void JsonWriter::number(int64_t value) {
  char digits[20];
  literal({digits, std::to_chars(digits, std::end(digits), value).ptr});
}

void JsonWriter::open(char bracket) {
  literal({&bracket, 1});
  ++depth;
  isFirst = true;
}

void JsonWriter::close(char bracket) {
  if (depth-- <= brokenDepth && !isFirst)
    (out += '\n').append(2 * size_t{depth}, ' ');
  out += bracket;
  isFirst = false;
}

std::string JsonWriter::take() { return std::exchange(out, {}); }
