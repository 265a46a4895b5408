// Words that hold conditions, one in each bit. A compiler that runs out of predicates saves them
// so.
#pragma once

#include "passes/recovery/symbolic/Term.h"

namespace resass::recovery {

/// The bits that may be set, looking `depth` operations into the word.
uint64_t possibleBits(Expr word, unsigned depth = 16);

/// The condition in one bit, or null if that bit is not a condition of its own.
Expr flagOf(Terms &terms, Expr word, uint64_t index);

/// The condition in a word that can have only one bit set, or null.
Expr soleFlag(Terms &terms, Expr word);

/// A word that is zero unless `condition` holds, and of which nothing else is known.
Expr flagWord(Terms &terms, Expr condition);

/// The word with these bits, from the lowest.
Expr wordOfFlags(Terms &terms, llvm::ArrayRef<Expr> conditions);

} // namespace resass::recovery
