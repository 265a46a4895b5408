// The registers that a call to unseen code, or a return to it, reads without naming them.
#pragma once

#include "diff/Operation.h"

namespace resass::diff {

/// They count by their names, all of them. Only for the driver's functions, such as `vprintf`, is
/// it known which are arguments and which are kept.
class Handover {
public:
  Handover(const Reading &reading, uint32_t index, const Operation &operation);

  /// The register's term, if the call leaves it alone.
  std::optional<Term> kept(flow::RegisterId id) const;

  /// Of the registers that are read.
  Hash hash = 0;

private:
  std::map<flow::RegisterId, Term> saved;
};

} // namespace resass::diff
