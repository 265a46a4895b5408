// Which lanes the original has together at each op.
//
// Machine code names no lanes in a shuffle or vote: it takes those that are active. PTX wants a
// mask, and `activemask` is right only if the new code happens to be as converged as the old.
#pragma once

#include "mlir/IR/Operation.h"
#include "llvm/ADT/DenseMap.h"

namespace resass::recompile {

struct Lanes {
  enum class Kind : uint8_t {
    /// Not known yet.
    Unvisited,
    /// Every lane that hasn't exited.
    All,
    /// Those of the mask of `origin`, a `thread.sync_warp`, or those active at it, a
    /// `thread.split`.
    From,
    Unknown,
  };
  Kind kind = Kind::Unvisited;
  mlir::Operation *origin = nullptr;

  bool operator==(const Lanes &) const = default;
};

/// The lanes at each op of `body` that involves several. For a `thread.join` or `thread.sync_warp`
/// they are those that go on after it.
llvm::DenseMap<mlir::Operation *, Lanes> findConvergence(mlir::Region &body);

} // namespace resass::recompile
