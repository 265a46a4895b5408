// Runs the program `resass` from resass-exec or from inside another program.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <sys/types.h>
#include <vector>

namespace resass::exec {

class Tool {
public:
  enum class Place : uint8_t {
    /// The caller waits for it, and its progress goes to standard error.
    Foreground,
    /// It is silent, deaf to the terminal, and the first to give up processors and memory.
    Background
  };

  /// Starts it without the interposer, and with its output in the file `log`. It is killed when
  /// the calling thread ends. Throws InputError.
  Tool(std::vector<std::string> command, const std::string &log, Place place);
  Tool(const Tool &) = delete;
  /// Kills it if it still runs.
  ~Tool();

  /// Whether it has ended.
  bool reap(bool waits);

  /// As `wait` gives it. It is lost if the program around us reaps its children.
  std::optional<int> status;

private:
  pid_t child = 0;
  Place place;
};

} // namespace resass::exec
