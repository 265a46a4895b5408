// What an instruction does besides computing: the unit that it keeps busy, and what orders it.
#pragma once

#include "diff/Program.h"

#include <array>

namespace resass::diff {

enum class Category : uint8_t { Tensor, Memory, Special, Barrier, Arithmetic, Other };
inline constexpr std::array categoryNames = {"tensor",  "memory",     "special",
                                             "barrier", "arithmetic", "other"};

/// A NOP, or one of the loads that never run with which ptxas pads.
bool isPadding(const isa::Instruction &instruction);

Category categoryOf(const isa::Instruction &instruction);

/// Bits of `isa::Space`, and `convergence`.
struct Effects {
  /// Which lanes run together.
  static constexpr uint8_t convergence = 32;

  bool isPure() const { return !reads && !writes; }

  uint8_t reads = 0, writes = 0;
};

Effects effectsOf(const Program &program, uint32_t instruction);

/// Whether the order of two instructions can matter although no register connects them.
bool conflict(const Program &program, uint32_t first, Effects ofFirst, uint32_t second,
              Effects ofSecond);

} // namespace resass::diff
