// Relocatable and debug builds keep a kernel's callees in sections of their own.
#pragma once

#include "diff/PairFunctions.h"

namespace resass::diff {

/// The functions of one name that both of the pair refer to, directly or through others. Where
/// they refer to different ones, their own comparison shows that.
std::vector<EntryPair> pairCallees(Build &a, Build &b, EntryPair pair);

} // namespace resass::diff
