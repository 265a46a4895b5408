// Writes JSON as it goes. A tree of a function's hundred thousand lines would cost more than their
// comparison.
#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

namespace resass::diff {

class JsonWriter {
public:
  /// Values nested up to `brokenDepth` deep each start a line. Deeper ones stay on their parent's.
  explicit JsonWriter(unsigned brokenDepth = 0) : brokenDepth(brokenDepth) {}

  /// The next value is this field of the current object.
  JsonWriter &operator[](std::string_view key);

  /// Bytes that aren't UTF-8 become U+FFFD.
  void text(std::string_view value);
  void number(int64_t value);
  void flag(bool value) { literal(value ? "true" : "false"); }
  void null() { literal("null"); }

  void open(char bracket);
  void close(char bracket);

  void object(const std::invocable auto &body) {
    open('{');
    body();
    close('}');
  }
  void array(const std::invocable auto &body) {
    open('[');
    body();
    close(']');
  }
  /// An array with what `write` writes for each item.
  void array(const auto &items, const auto &write) {
    array([&] {
      for (const auto &item : items)
        write(item);
    });
  }

  /// What has been written since the last call.
  std::string take();

private:
  void separate();
  void literal(std::string_view spelling);

  std::string out;
  unsigned brokenDepth, depth = 0;
  bool isFirst = true, followsKey = false;
};

} // namespace resass::diff
