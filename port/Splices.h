// Changes to a run of bytes, and where they move the bytes that stay.
#pragma once

#include "support/Bytes.h"

#include <memory>
#include <vector>

namespace resass::port {

using Blob = std::vector<uint8_t>;

template <typename T>
Blob blobOf(const T &value) {
  Blob bytes(sizeof value);
  store(bytes, 0, value, "a value");
  return bytes;
}

struct Range {
  uint64_t offset = 0, size = 0;

  uint64_t end() const { return offset + size; }
  auto operator<=>(const Range &) const = default;
};

class Splices {
public:
  /// Puts `bytes` in the place of `old`. An empty range adds to what ends there. Each range must
  /// come after those before it.
  void add(Range old, Blob bytes);

  /// Those that concern `part`, with offsets that count from its start.
  Splices within(Range part) const;

  /// Where the byte at `offset` ends up.
  uint64_t moved(uint64_t offset) const;
  size_t count() const { return splices.size(); }
  /// Whether the parts of the original that stay are all where they were, and the size too.
  bool movesNothing() const;

  void appendResult(Bytes original, Blob &out) const;
  /// For splices that move nothing.
  void overwrite(std::span<uint8_t> bytes) const;

private:
  struct Splice {
    Range old;
    std::shared_ptr<const Blob> bytes;
    /// Of this and all before it.
    int64_t growth;
  };

  void push(Range old, std::shared_ptr<const Blob> bytes);
  std::vector<Splice>::const_iterator firstAfter(uint64_t offset) const;

  std::vector<Splice> splices;
};

} // namespace resass::port
