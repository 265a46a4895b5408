#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>

namespace resass {

/// What an image was compiled for. Newer compares greater.
struct Architecture {
  /// 90 for sm_90 and sm_90a.
  unsigned sm = 0;
  /// The `a` suffix: the code runs on this architecture and no later one.
  bool specific = false;

  /// Takes `sm_90a`, `sm90a` or `90a`.
  static std::optional<Architecture> parse(std::string_view text);
  std::string name() const;

  /// Whether resass can decode this architecture's code.
  bool isSupported() const;
  /// Whether `convert` takes it too. Where a file has several architectures, these go first.
  bool isConvertible() const { return isSupported() && sm >= 80 && sm <= 90; }
  /// Throws the Decline for an architecture that isn't supported, or else isn't convertible.
  [[noreturn]] void decline() const;

  auto operator<=>(const Architecture &) const = default;
};

} // namespace resass
