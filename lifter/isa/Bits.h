// The only code that shifts and masks an instruction's bits.
#pragma once

#include "lifter/isa/Instruction.h"

#include <array>

namespace resass::isa {

constexpr Word operator&(Word a, Word b) { return {a.low & b.low, a.high & b.high}; }
constexpr Word operator|(Word a, Word b) { return {a.low | b.low, a.high | b.high}; }
constexpr Word operator^(Word a, Word b) { return {a.low ^ b.low, a.high ^ b.high}; }
constexpr Word operator~(Word a) { return {~a.low, ~a.high}; }
constexpr bool any(Word a) { return (a.low | a.high) != 0; }

/// A number of up to 64 bits, stored in up to four runs of bits, least significant first.
class Bits {
public:
  static constexpr unsigned maxRuns = 4;

  constexpr Bits() = default;
  constexpr Bits(unsigned position, unsigned width) { append(position, width); }

  constexpr Bits &append(unsigned position, unsigned width) {
    runs.at(runCount++) = {static_cast<uint8_t>(position), static_cast<uint8_t>(width)};
    totalWidth += width;
    return *this;
  }

  constexpr unsigned width() const { return totalWidth; }
  constexpr uint64_t largest() const { return ones(totalWidth); }

  constexpr uint64_t get(Word word) const {
    uint64_t value = 0;
    for (unsigned i = 0, done = 0; i < runCount; done += runs[i++].width)
      value |= (static_cast<uint64_t>(widen(word) >> runs[i].position) & ones(runs[i].width))
               << done;
    return value;
  }

  constexpr int64_t getSigned(Word word) const {
    unsigned unused = 64 - totalWidth;
    return static_cast<int64_t>(get(word) << unused) >> unused;
  }

  /// A word that has the low bits of `value` here and zeros elsewhere.
  constexpr Word place(uint64_t value) const {
    Wide result = 0;
    for (unsigned i = 0; i < runCount; value = Wide{value} >> runs[i++].width)
      result |= static_cast<Wide>(value & ones(runs[i].width)) << runs[i].position;
    return {static_cast<uint64_t>(result), static_cast<uint64_t>(result >> 64)};
  }

  constexpr Word mask() const { return place(largest()); }
  constexpr void set(Word &word, uint64_t value) const { word = (word & ~mask()) | place(value); }

private:
  using Wide = unsigned __int128;
  struct Run {
    uint8_t position = 0;
    uint8_t width = 0;
  };

  static constexpr uint64_t ones(unsigned width) { return (Wide{1} << width) - 1; }
  static constexpr Wide widen(Word word) { return static_cast<Wide>(word.high) << 64 | word.low; }

  std::array<Run, maxRuns> runs{};
  uint8_t runCount = 0;
  uint8_t totalWidth = 0;
};

/// The fields that every instruction has.
namespace bits {
/// The operation. The rest of the opcode, `variant`, mostly tells the kinds of the operands.
inline constexpr Bits operation(0, 9);
inline constexpr Bits variant = Bits(9, 3).append(91, 1);
inline constexpr Bits guard(12, 3);
inline constexpr Bits guardInverted(15, 1);
inline constexpr Bits stall(105, 4);
inline constexpr Bits yield(109, 1);
inline constexpr Bits writeBarrier(110, 3);
inline constexpr Bits readBarrier(113, 3);
inline constexpr Bits waitMask(116, 6);
inline constexpr unsigned firstReuse = 122, reuseCount = 4;

inline constexpr Word guardAndControl = guard.mask() | guardInverted.mask() | stall.mask() |
                                        yield.mask() | writeBarrier.mask() | readBarrier.mask() |
                                        waitMask.mask();
} // namespace bits

} // namespace resass::isa
