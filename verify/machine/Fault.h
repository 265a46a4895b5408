// What can go wrong while a kernel runs.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace resass::machine {

using Dimensions = std::array<uint32_t, 3>;

/// The address of an op that stands for no instruction.
inline constexpr uint32_t noInstruction = UINT32_MAX;

struct Fault {
  enum class Kind : uint8_t {
    /// The run goes on after these three. Unwritten shared memory reads as NaNs.
    Unwritten,
    Unawaited,
    Unfenced,
    Deadlock,
    OutOfBounds,
    Misaligned,
    /// An instruction is used against its rules, such as a matrix product by half a warp.
    Misuse,
    Trap,
    /// These two say nothing against the kernel: the machine gave up.
    TooLong,
    Unmodelled
  };

  bool endsRun() const { return kind > Kind::Unfenced; }
  bool isVerdict() const { return kind < Kind::TooLong; }
  const char *name() const {
    return std::array{
        "unwritten",  "unawaited", "unfenced", "deadlock", "out-of-bounds",
        "misaligned", "misuse",    "trap",     "too-long", "unmodelled"}[static_cast<int>(kind)];
  }

  Kind kind;
  std::string sentence;
  uint32_t instruction = noInstruction;
  /// The other party, such as the copy that wasn't awaited.
  uint32_t otherInstruction = noInstruction;

  struct Place {
    Dimensions block;
    unsigned warp;
  };
  /// Nothing for a fault that was found without running.
  std::optional<Place> place;
};

} // namespace resass::machine
