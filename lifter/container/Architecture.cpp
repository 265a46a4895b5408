#include "lifter/container/Architecture.h"

#include "support/Error.h"

#include <charconv>

using namespace resass;

std::optional<Architecture> Architecture::parse(std::string_view text) {
  if (text.starts_with("sm"))
    text.remove_prefix(text.starts_with("sm_") ? 3 : 2);
  Architecture result{.specific = text.ends_with('a')};
  text.remove_suffix(result.specific);
  auto [end, error] = std::from_chars(text.begin(), text.end(), result.sm);
  if (error != std::errc() || end != text.end() || result.sm < 10 || result.sm > 255)
    return std::nullopt;
  return result;
}

std::string Architecture::name() const {
  return "sm_" + std::to_string(sm) + (specific ? "a" : "");
}

bool Architecture::isSupported() const {
  return sm == 80 || sm == 86 || sm == 87 || sm == 89 || sm == 90;
}

void Architecture::decline() const {
  throw Decline("unsupported-architecture",
                "The code is for " + name() +
                    ", and resass reads sm_80, sm_86, sm_87, sm_89, sm_90 and sm_90a.");
}
