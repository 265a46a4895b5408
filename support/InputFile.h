#pragma once

#include "support/Bytes.h"

#include <vector>

namespace resass {

/// The contents of a file. Regular files are mapped, so only the parts in use take memory.
class InputFile {
public:
  /// The most that is read from a pipe or device.
  static constexpr uint64_t maxStreamBytes = 4ULL << 30;

  /// `-` is standard input. Throws InputError if the file is missing, unreadable or empty.
  explicit InputFile(const std::string &path);
  InputFile(const InputFile &) = delete;
  InputFile &operator=(const InputFile &) = delete;
  ~InputFile();

  Bytes bytes() const { return mapping.empty() ? Bytes(buffer) : mapping; }

  /// Gives the pages read so far back to the system. The bytes stay valid.
  void releasePages() const;

private:
  void read(int descriptor);

  Bytes mapping;
  std::vector<uint8_t> buffer;
};

} // namespace resass
