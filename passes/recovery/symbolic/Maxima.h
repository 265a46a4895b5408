// A compiler may compute a row's maximum twice, in two layouts and so in two orders.
#pragma once

#include "passes/recovery/symbolic/Term.h"
#include "llvm/ADT/DenseMap.h"

namespace resass::recovery {

class Maxima {
public:
  /// The first maximum that was seen of the same values. It has the same bits in any order.
  Expr representative(Expr maximum);

private:
  /// Sums of the values' hashes.
  llvm::DenseMap<Expr, uint64_t> hashes;
  llvm::DenseMap<uint64_t, Expr> firsts;
};

} // namespace resass::recovery
