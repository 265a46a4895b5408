// A sidecar's values, kept from launch to launch. Most launches differ from the last only in their
// pointers, and each needs the expressions of only one entry.
#pragma once

#include "runtime/sidecar/Sidecar.h"

namespace resass::sidecar {

/// Only the constructor allocates.
class LatestValues {
public:
  explicit LatestValues(const Sidecar &sidecar);

  /// In the result, the guards and the entries' rules are those of this launch.
  const ExprValues &moveTo(const LaunchInputs &inputs);
  /// The same values, now with the grid and the parameters of one entry.
  const ExprValues &withEntry(size_t entry);

private:
  struct Part {
    explicit Part(std::vector<Expr> operations = {});

    std::vector<Expr> operations;
    /// The inputs that have changed since they were evaluated.
    uint64_t changed = 0;
    /// The operations that depend on the inputs that changed last time, and those inputs.
    std::vector<Expr> affected;
    uint64_t affectedBy = 0;
  };

  /// A guard `select(quick, a, b)`, whose `b` is evaluated only if `quick` doesn't hold.
  struct Choice {
    Expr guard;
    Part otherwise;
  };

  void refresh(Part &part);

  const ExprPool &pool;
  ExprValues values;
  Part common;
  std::vector<Choice> choices;
  std::vector<Part> entries;
};

} // namespace resass::sidecar
