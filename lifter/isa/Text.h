// Small tools for reading the description's text.
#pragma once

#include <charconv>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace resass::isa {

/// The description is part of the program, so a mistake in it is our bug and not bad input.
[[noreturn]] inline void badDescription(std::string_view problem, std::string_view where) {
  throw std::logic_error("instruction description: " + std::string(problem) + " in '" +
                         std::string(where) + "'");
}

inline bool isBlank(char c) { return c == ' ' || c == '\n'; }
inline bool isDigit(char c) { return c >= '0' && c <= '9'; }
inline bool isLower(char c) { return c >= 'a' && c <= 'z'; }

inline std::string_view trim(std::string_view text) {
  while (!text.empty() && isBlank(text.front()))
    text.remove_prefix(1);
  while (!text.empty() && isBlank(text.back()))
    text.remove_suffix(1);
  return text;
}

/// What precedes and what follows the first `separator`. Without one, everything precedes it.
inline std::pair<std::string_view, std::string_view> cut(std::string_view text, char separator) {
  size_t at = text.find(separator);
  if (at == std::string_view::npos)
    return {text, {}};
  return {text.substr(0, at), text.substr(at + 1)};
}

/// Splits at each `separator` outside brackets of any kind. A space stands for any run of blanks.
inline std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  int depth = 0;
  size_t start = 0;
  for (size_t i = 0; i <= text.size(); ++i) {
    char c = i == text.size() ? separator : text[i] == '\n' ? ' ' : text[i];
    depth += (c == '(' || c == '[' || c == '{') - (c == ')' || c == ']' || c == '}');
    if (c != separator || depth != 0)
      continue;
    if (i > start || separator != ' ')
      pieces.push_back(trim(text.substr(start, i - start)));
    start = i + 1;
  }
  if (depth != 0)
    badDescription("unbalanced brackets", text);
  return pieces;
}

/// A decimal number, or a hexadecimal one after 0x.
inline uint64_t toNumber(std::string_view text) {
  bool isHex = text.starts_with("0x");
  uint64_t value = 0;
  const char *end = text.data() + text.size();
  auto [stop, error] = std::from_chars(text.data() + (isHex ? 2 : 0), end, value, isHex ? 16 : 10);
  if (error != std::errc() || stop != end)
    badDescription("expected a number", text);
  return value;
}

} // namespace resass::isa
