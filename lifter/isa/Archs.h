// The one table of architectures.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace resass::isa {

/// The architectures that the description covers, oldest first.
enum class Arch : uint8_t { Sm75, Sm80, Sm86, Sm87, Sm89, Sm90, Sm90a, Sm100, Sm103, Sm120, Sm121 };

struct ArchFacts {
  std::string_view name;
  unsigned sm;
  /// Of a uniform register's index in an instruction.
  unsigned uniformBits;
  /// The address in shared memory at which a kernel's own variables begin.
  uint32_t sharedBegin;
  /// What one multiprocessor holds.
  uint32_t warps, blocks, sharedKibibytes;
  /// The shared memory that the system takes for each block.
  uint32_t reservedSharedBytes = 1024;

  /// Static and dynamic together.
  constexpr uint32_t blockSharedBytes() const {
    return sharedKibibytes * 1024 - reservedSharedBytes;
  }
};

/// In the order of `Arch`. From sm_100 on, the `a` and `f` variants share a row.
inline constexpr std::array<ArchFacts, 11> archTable = {{
    {"sm_75", 75, 6, 0, 32, 16, 64, 0},
    {"sm_80", 80, 6, 0, 64, 32, 164},
    {"sm_86", 86, 6, 0, 48, 16, 100},
    {"sm_87", 87, 6, 0, 48, 16, 164},
    {"sm_89", 89, 6, 0, 48, 24, 100},
    {"sm_90", 90, 6, 1024, 64, 32, 228},
    {"sm_90a", 90, 6, 1024, 64, 32, 228},
    {"sm_100", 100, 8, 1024, 64, 32, 228},
    {"sm_103", 103, 8, 1024, 64, 32, 228},
    {"sm_120", 120, 8, 1024, 48, 24, 100},
    {"sm_121", 121, 8, 1024, 48, 24, 100},
}};

constexpr const ArchFacts &factsOf(Arch arch) { return archTable[static_cast<size_t>(arch)]; }
constexpr std::string_view archName(Arch arch) { return factsOf(arch).name; }

inline std::span<const Arch> allArchs() {
  static constexpr auto archs = [] {
    std::array<Arch, archTable.size()> all{};
    for (size_t i = 0; i < all.size(); ++i)
      all[i] = static_cast<Arch>(i);
    return all;
  }();
  return archs;
}

/// "sm_90a" and the like. Nothing for an architecture without a description.
inline std::optional<Arch> findArch(std::string_view name) {
  std::string_view plain =
      name.substr(0, name.size() - (name.ends_with('a') || name.ends_with('f')));
  for (Arch arch : allArchs())
    if (archName(arch) == (arch >= Arch::Sm100 ? plain : name))
      return arch;
  return std::nullopt;
}

/// The facts of `sm`, or else of the nearest older architecture.
inline const ArchFacts &nearestFacts(unsigned sm) {
  const auto *after = std::ranges::upper_bound(archTable, sm, {}, &ArchFacts::sm);
  return after == archTable.begin() ? *after : after[-1];
}

} // namespace resass::isa
