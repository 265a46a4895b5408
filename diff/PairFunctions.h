// Which functions of two files belong together.
#pragma once

#include "lifter/container/Library.h"

namespace resass::diff {

struct FunctionPair {
  enum class Basis : uint8_t { None, Choice, Name, Similarity };

  /// One of them has no function if the other has no partner.
  Selection a, b;
  Basis basis = Basis::None;
};

/// Every function that the query's architecture and image allow, in every architecture. Copies of
/// one function count once.
std::vector<Selection> allFunctions(const Library &library, const Query &query);

/// Pairs functions by name, and those that are left by the similarity of their code. Each name is
/// taken in one architecture: the newest supported one that both sides have, or else each side's.
/// With `mustPair`, or with one function on each side, no similarity is too low.
std::vector<FunctionPair> pairFunctions(std::span<const Selection> a, std::span<const Selection> b,
                                        bool mustPair = false);

} // namespace resass::diff
