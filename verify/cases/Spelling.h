// The words of the case format, shared by its reader and its writer.
#pragma once

#include <array>
#include <string_view>

namespace resass::cases {

inline constexpr const char *caseFormatName = "resass-case";

/// In the order of Buffer::Role.
inline constexpr auto roleNames = std::to_array<std::string_view>({"input", "output", "scratch"});

struct GeneratorSpelling {
  std::string_view kind;
  /// The fields for Generator's `first`, `second` and `seed`. They are empty where a kind has none.
  std::string_view first, second, seed;
  double defaultSecond = 0;
};

/// In the order of Generator::Kind.
inline constexpr auto generatorSpellings = std::to_array<GeneratorSpelling>({
    {"poison"},
    {"constant", "value"},
    {"sequence", "start", "step", "", 1},
    {"uniform", "low", "high", "seed", 1},
    {"normal", "mean", "deviation", "seed", 1},
    {"permutation", "", "", "seed"},
    {"bits", "", "", "seed"},
});

inline bool isBufferName(std::string_view name) {
  return !name.empty() && name.find_first_not_of(
                              "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") ==
                              std::string_view::npos;
}

} // namespace resass::cases
