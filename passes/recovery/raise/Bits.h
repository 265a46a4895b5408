// Follows each bit of a term through shifts, masks and permutations of bytes.

#pragma once

#include "passes/recovery/symbolic/Rewrite.h"

#include <unordered_map>

namespace resass::recovery {

/// A bit of `source`, or without one the constant `index`.
struct Bit {
  Expr source = nullptr;
  unsigned index = 0;
  bool isInverted = false;
  bool operator==(const Bit &) const = default;
  Bit operator~() const { return source ? Bit{source, index, !isInverted} : Bit{nullptr, !index}; }
};
using Bits = std::vector<Bit>;
constexpr Bit clearBit{nullptr, 0}, setBit{nullptr, 1};

class BitTracer {
public:
  /// A bit that can't be followed has the term itself as its source.
  const Bits &bitsOf(Expr term);

private:
  std::optional<Bit> derive(Expr term, unsigned i);

  std::unordered_map<Expr, Bits> known;
};

/// Gives one spelling to each rearrangement of bits, as in the conversion of a byte that a word
/// holds with three others.
Rewriter spellingRuns(Terms &terms);

} // namespace resass::recovery
