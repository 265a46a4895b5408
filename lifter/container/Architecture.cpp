#include "lifter/container/Architecture.h"

#include "lifter/isa/Archs.h"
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

bool Architecture::isSupported() const { return isa::nearestFacts(sm).sm == sm; }

void Architecture::decline() const {
  if (isSupported())
    throw Decline("unsupported-architecture",
                  "The code is for " + name() + ", and resass converts only sm_80 to sm_90a.");
  std::string known;
  for (const isa::ArchFacts &facts : isa::archTable)
    known.append(known.empty()                      ? ""
                 : &facts == &isa::archTable.back() ? " and "
                                                    : ", ")
        .append(facts.name);
  throw Decline("unsupported-architecture",
                "The code is for " + name() + ", and resass reads " + known + ".");
}
