// How scalar code changes with some of its inputs.
#pragma once

#include "mlir/IR/Value.h"

namespace resass::schedule {

/// Indices don't wrap. A word in memory at a varying address has no trend at all.
struct Trend {
  bool varies = false, isAffine = true, neverFalls = true;
  /// With one variable: it never falls or never rises, whichever the signs of other values make it.
  bool isMonotone = true;
};

class Trends {
public:
  /// Without `readsMemory`, every load is taken to be disabled.
  Trends(llvm::ArrayRef<mlir::Value> variables, bool readsMemory = true);

  Trend of(mlir::Value value);

private:
  Trend derive(mlir::Operation *op);

  llvm::DenseMap<mlir::Value, Trend> known;
  bool readsMemory;
};

} // namespace resass::schedule
