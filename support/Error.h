// The ways in which a request can fail.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

namespace resass {

/// The input or the request is invalid. Exit code 2.
class InputError : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// Calls `action`, and puts `name` in front of its InputError.
template <typename Action>
auto naming(const std::string &name, const Action &action) {
  try {
    return action();
  } catch (const InputError &error) {
    throw InputError(name + ": " + error.what());
  }
}

/// The input is valid, but resass can't do what was asked with it. Exit code 3.
class Decline : public std::runtime_error {
public:
  /// `cause` is a stable code from docs/reference/declines.md, and `sentence` says it plainly.
  Decline(std::string cause, const std::string &sentence, std::optional<uint32_t> address = {})
      : std::runtime_error(sentence), cause(std::move(cause)), address(address) {}

  std::string cause;
  /// The instruction's offset in its function.
  std::optional<uint32_t> address;
  /// Its disassembly, filled in by whoever holds the function.
  std::string instruction;
};

} // namespace resass
